import { z } from "zod";

/** The order of a queue is by rank, then by position. A `parked` entry blocks nobody. */
export const ranks = { active: 0, ready: 1, parked: 2 } as const;

const TicketEntry = z.object({
  queue: z.string(),
  rank: z.int(),
  /** Unique among the `active` entries of its queue, so two transactions cannot take the same one. */
  slot: z.int().optional(),
  /** The wall time at which the review's own timer makes it ready. */
  readyAt: z.number().optional(),
});
export type TicketEntry = z.infer<typeof TicketEntry>;

/** An approved review's entries in the ledger's queues. The `queue_entries` table indexes them. */
export const QueueTicket = z.object({
  /** The approval order: the number of the ledger's last event when `revision` was approved. */
  position: z.int(),
  revision: z.int(),
  entries: z.array(TicketEntry),
  /** The queue that blocks the review, and wakes it. */
  waitsOn: z.string().optional(),
  /** The wall time at which the destination admits a send again, or at which a caller's turn ends. */
  until: z.number().optional(),
  /** The send in flight started while the circuit breaker was open. */
  isProbe: z.boolean().optional(),
});
export type QueueTicket = z.infer<typeof QueueTicket>;

/** A `hold` or `destination` queue is named by the subject of its head. */
export type QueueKind = "hold" | "target" | "destination";

export function parseQueueName(queue: string): { kind: QueueKind; name: string } {
  const index = queue.indexOf("/");
  return { kind: queue.slice(0, index) as QueueKind, name: queue.slice(index + 1) };
}
