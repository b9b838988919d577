import { randomBytes } from "node:crypto";
import type { WorkflowHandle } from "@temporalio/client";

export type Role = "facts" | "copy";

/** One way to have an action approved by two people and sent to the destination under its ID. */
export interface Implementation {
  name: string;
  /** Resolves once the proposal is acknowledged, with a function that approves it in a role. */
  propose(id: string, payload: Payload): Promise<(role: Role) => Promise<unknown>>;
  /** Undefined for an implementation that does all its work before it responds. */
  getWorkflowHandle?(id: string): WorkflowHandle;
  /** An upper bound does none of the work, so only its throughput is meaningful. */
  isUpperBound?: boolean;
}

export type Payload = { lines: { sku: string; quantity: number; note: string }[] };

/** Generates a random order of about `sizeBytes` bytes of JSON. */
export function generatePayload(sizeBytes: number): Payload {
  const generateLine = (_: unknown, index: number): Payload["lines"][number] => ({
    sku: randomBytes(6).toString("hex"),
    quantity: 10 + (index % 90),
    note: randomBytes(27).toString("hex"),
  });
  return { lines: Array.from({ length: Math.floor(sizeBytes / 101) }, generateLine) };
}
