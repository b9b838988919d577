import { checks } from "./checks.ts";
import type { Subject } from "./fixture.ts";

export { DestinationDefinition } from "../../domain/config/destinations.ts";
export { openDestination } from "../destination-factory.ts";
export { checks } from "./checks.ts";
export type { Check, Subject } from "./fixture.ts";
export { type Address, type Fault, type FaultProxy, startFaultProxy } from "./proxy.ts";

export interface Failure {
  check: string;
  reason: string;
}

/**
 * Runs the checks sequentially. The destination conforms if the returned list is empty.
 *
 * @example
 * const failures = await checkConformance({
 *   server: { host: "127.0.0.1", port: 8080 },
 *   open: ({ host, port }) => open({ options: { url: `http://${host}:${port}` }, secrets }),
 *   action: (name) => ({ operation: "publish", target: name, payload: { title: "Hello" } }),
 *   effects: (name) => countPostsWithSlug(name),
 * });
 */
export async function checkConformance(subject: Subject): Promise<Failure[]> {
  const failures: Failure[] = [];
  for (const { name, run } of checks) {
    await run(subject).catch((error: Error) =>
      failures.push({ check: name, reason: error.message }),
    );
  }
  return failures;
}
