import { z } from "zod";
import { Id, Time } from "../values.ts";

/** The load on a destination that Countersign sends to. */
export const DestinationStatus = z.object({
  name: Id,
  queued: z.int().describe("Approved actions that wait only for their turn, a slot or a retry"),
  sending: z.int().describe("Sends in flight"),
  concurrency: z.int(),
  breaker: z
    .object({
      openedAt: Time,
      retryAt: Time.describe("From this time, one action at a time probes the destination"),
      failureCount: z.int(),
      cause: z.string(),
    })
    .describe("Present while the circuit breaker is open")
    .optional(),
});
export type DestinationStatus = z.infer<typeof DestinationStatus>;
