import type { SendingDefinition } from "../domain/config/destinations.ts";
import type { Environment } from "../domain/config/environment.ts";
import { toCanonicalJson } from "../domain/digest.ts";
import { parseDurationMs } from "../domain/values.ts";
import type { Destination, Observation } from "./destination.ts";
import { openDestination } from "./destination-factory.ts";

/** Caches one open destination per definition. */
export interface DestinationPool {
  open(definition: SendingDefinition): Promise<Destination>;
  close(): Promise<void>;
}

export function createDestinationPool(environment: Environment): DestinationPool {
  const destinations = new Map<string, Promise<Destination>>();
  return {
    open(definition) {
      const key = toCanonicalJson(definition);
      const destination = destinations.get(key) ?? openDestination(definition, environment);
      destinations.set(key, destination);
      destination.catch(() => destinations.delete(key));
      return destination;
    },
    async close() {
      await Promise.allSettled(
        [...destinations.values()].map(async (destination) => (await destination).close?.()),
      );
    },
  };
}

/** How long an aborted call may take to report its own result, which may be `unsent`. */
const abortGracePeriodMs = 250;

/**
 * Calls a destination, aborting after `timeoutMs`. A call that throws, or does not return within
 * the grace period, has the result `unknown`.
 */
export async function observeCall<Result extends string>(
  timeoutMs: number,
  callDestination: (signal: AbortSignal) => Promise<Observation<Result>>,
): Promise<Observation<Result | "unknown">> {
  const controller = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const deadline = new Promise<never>((_, reject) => {
    timer = setTimeout(() => {
      controller.abort(
        new DOMException(`The destination did not respond within ${timeoutMs} ms`, "TimeoutError"),
      );
      timer = setTimeout(reject, abortGracePeriodMs, controller.signal.reason);
    }, timeoutMs);
  });
  try {
    return await Promise.race([callDestination(controller.signal), deadline]);
  } catch (error) {
    return { result: "unknown", evidence: describeError(error) };
  } finally {
    clearTimeout(timer);
  }
}

export function getTimeoutMs({ timeout }: SendingDefinition): number {
  return parseDurationMs(timeout);
}

export function describeError(error: unknown): { error: string } {
  return {
    error: (error instanceof Error ? error.message : String(error)).slice(0, 2000).toWellFormed(),
  };
}
