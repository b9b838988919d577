import type { SendAllowance } from "./backpressure.ts";
import type { QueueRequest } from "./queue-requests.ts";
import { parseQueueName, type QueueTicket, ranks, type TicketEntry } from "./queue-ticket.ts";

// One mechanism serves holds, the order for each target and a destination's limits. A review passes
// its queues one by one, and waits on the first that does not admit it. Every queue has the same
// order, so the earliest ready review waits only for sends and holds, and no deadlock is possible.

export interface QueueMember {
  review: string;
  position: number;
  rank: number;
  slot: number | null;
}

/** The start of a queue: its active members, and as many ready ones as it could admit. */
export interface QueueFront extends SendAllowance {
  members: QueueMember[];
}

/** A review that a queue has moved on. `publishWithin` is set if its next step is to publish. */
export interface WokenReview {
  id: string;
  publishWithin?: number;
}

type Candidate = Pick<QueueMember, "review" | "position">;

/** How long a caller that had to wait blocks those behind it. After that, it blocks nobody. */
const callerTurnMs = 5000;

export function isAdmitted(
  { members, concurrency, burst }: QueueFront,
  candidate: Candidate,
): boolean {
  const others = members.filter(({ review }) => review !== candidate.review);
  const activeCount = others.filter(({ rank }) => rank === ranks.active).length;
  const earlierCount = others.filter(
    (other) => other.rank === ranks.ready && isEarlier(other, candidate),
  ).length;
  return earlierCount < Math.min(concurrency - activeCount, burst);
}

export function isEarlier(first: Candidate, second: Candidate): boolean {
  return first.position === second.position
    ? first.review < second.review
    : first.position < second.position;
}

export interface TicketRequest extends Candidate {
  revision: number;
  requests: QueueRequest[];
  previous?: QueueTicket;
  isCaller: boolean;
  /** The send starts in this transaction, so its entries take slots. */
  startsSend: boolean;
  now: number;
}

/** Decides a review's entries, and the queue that it waits on. `fronts` covers each ready request. */
export function buildTicket(request: TicketRequest, fronts: Map<string, QueueFront>): QueueTicket {
  const { position, revision, previous, now } = request;
  const ticket: QueueTicket = { position, revision, entries: [] };
  for (const { isHeld, ...entry } of request.requests) {
    const { queue } = entry;
    const front = fronts.get(queue) as QueueFront;
    const previousEntry = previous?.entries.find((other) => other.queue === queue);
    ticket.entries.push(entry);
    if (entry.rank === ranks.active) {
      entry.slot = request.startsSend ? chooseSlot(front, request) : previousEntry?.slot;
    } else if (entry.rank === ranks.parked) {
    } else if (ticket.waitsOn) {
      entry.rank = ranks.parked;
    } else if (isHeld || !isAdmitted(front, request)) {
      ticket.waitsOn = queue;
    } else if (front.delay) {
      ticket.waitsOn = queue;
      ticket.until = entry.readyAt = front.delay.until;
    } else if (!reservesSlot(entry, previousEntry, previous)) {
      entry.rank = ranks.parked;
    }
  }
  if (!request.isCaller || ticket.waitsOn) return ticket;
  const until = previous?.waitsOn ? now + callerTurnMs : (previous?.until ?? now);
  return now < until ? { ...ticket, until } : { ...ticket, entries: [] };
}

/** At a destination, only a review that has had to wait reserves a slot before its send starts. */
function reservesSlot(
  { queue }: TicketEntry,
  previousEntry: TicketEntry | undefined,
  previous: QueueTicket | undefined,
): boolean {
  if (parseQueueName(queue).kind !== "destination") return true;
  return Boolean(previous?.waitsOn) || previousEntry?.rank === ranks.ready;
}

/** Varies with `position`, so that concurrent transactions rarely choose the same slot. */
function chooseSlot({ members, concurrency }: QueueFront, { position }: Candidate): number {
  const takenSlots = new Set(members.map(({ slot }) => slot));
  let slot = position % concurrency;
  while (takenSlots.has(slot)) slot = (slot + 1) % concurrency;
  return slot;
}
