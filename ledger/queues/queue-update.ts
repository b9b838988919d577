import {
  countSend,
  type DestinationHead,
  findOpenBreaker,
  isUnavailable,
  updateBreaker,
} from "../../domain/execution/backpressure.ts";
import { buildTicket } from "../../domain/execution/queue.ts";
import { findSendingDefinition, listQueueRequests } from "../../domain/execution/queue-requests.ts";
import { type QueueTicket, ranks } from "../../domain/execution/queue-ticket.ts";
import { getAttemptSchedule } from "../../domain/execution/schedule.ts";
import type { ReviewChange } from "../../domain/review/change.ts";
import type { Command, CommandResult, Observation } from "../../domain/review/commands/command.ts";
import type { ReviewInputs } from "../../domain/review/inputs.ts";
import type { ReviewSnapshot } from "../../domain/review/snapshot.ts";
import { lockHead, writeHead } from "../database/heads.ts";
import { defineQuery } from "../database/query-templates.ts";
import type { Tables } from "../database/tables.ts";
import type { Write } from "../database/writes.ts";
import type { Ledger } from "../ledger.ts";
import { addUnparkedMember, type QueueSnapshot, readQueueFronts } from "./fronts.ts";

const deleteEntries = defineQuery((db, review: string, queues: string[]) =>
  db.deleteFrom("queue_entries").where("review", "=", review).where("queue", "in", queues),
);
const upsertEntries = defineQuery((db, rows: Tables["queue_entries"][]) =>
  db
    .insertInto("queue_entries")
    .values(rows)
    .onConflict((conflict) =>
      conflict.columns(["review", "queue"]).doUpdateSet(({ ref }) => ({
        rank: ref("excluded.rank"),
        position: ref("excluded.position"),
        slot: ref("excluded.slot"),
        ready_at: ref("excluded.ready_at"),
        is_waiting: ref("excluded.is_waiting"),
      })),
    ),
);

/**
 * Keeps one review's queue entries in step with one command. It locks no queue: unique slots and
 * conditional writes enforce the limits, and `listWakeableReviews` runs after the commit.
 */
export class QueueUpdate {
  /** The queues that may admit another review once the command has committed. */
  readonly changedQueues = new Set<string>();
  readonly #ledger: Ledger;
  readonly #before: ReviewSnapshot | undefined;
  readonly #command: Command;
  readonly #inputs: ReviewInputs;
  #queues: QueueSnapshot | undefined;

  constructor(
    ledger: Ledger,
    before: ReviewSnapshot | undefined,
    command: Command,
    inputs: ReviewInputs,
  ) {
    this.#ledger = ledger;
    this.#before = before;
    this.#command = command;
    this.#inputs = inputs;
  }

  /** The snapshot to decide the command on. A command that can start a send gets a current ticket. */
  async refreshTicket(): Promise<ReviewSnapshot | undefined> {
    const before = this.#before;
    if (!before || !["start-send", "claim"].includes(this.#command.type)) return before;
    const ticket = await this.#buildTicket(before, false);
    return { ...before, schedule: { ...before.schedule, ticket } };
  }

  /** Sets the ticket of `change`, updates its destination's head, and builds the entries' writes. */
  async applyChange(change: ReviewChange, { sendPlan }: CommandResult): Promise<Write[]> {
    const startsSend = this.#command.type === "start-send" && sendPlan !== undefined;
    const previous = this.#before?.schedule.ticket;
    if (this.#command.type === "finish-send") await this.#recordResult(this.#command.observation);
    const ticket = await this.#buildTicket(change, startsSend);
    change.schedule.ticket = ticket;
    if (ticket && startsSend) {
      const head = this.#queues?.destinationHead;
      const { name } = change.state.round.destination;
      const definition = findSendingDefinition(this.#inputs, name);
      if (definition) {
        ticket.isProbe = findOpenBreaker(definition, head) && true;
        await this.#writeHead(name, head, countSend(definition, head, this.#inputs.wallTime));
      }
    } else if (ticket?.entries.some(({ rank }) => rank === ranks.active)) {
      ticket.isProbe = previous?.isProbe;
    }

    // Taking a free slot admits nobody else. An unchanged parked entry may have seemed ready to others.
    for (const { queue, rank } of previous?.entries ?? []) {
      const isActive = ticket?.entries.some(
        (entry) => entry.queue === queue && entry.rank === ranks.active,
      );
      const passesTimer = startsSend && rank === ranks.ready && queue.startsWith("destination/");
      if (!isActive || passesTimer) this.changedQueues.add(queue);
    }
    // The send or hold that blocks the review may have ended in a concurrent transaction.
    if (ticket?.waitsOn) this.changedQueues.add(ticket.waitsOn);
    return this.#buildWrites(change.state.id, previous, ticket);
  }

  async #buildTicket(
    snapshot: ReviewSnapshot,
    startsSend: boolean,
  ): Promise<QueueTicket | undefined> {
    const { id: review, round } = snapshot.state;
    const requests = listQueueRequests(snapshot, this.#inputs);
    if (requests.length === 0) return undefined;
    const stored = snapshot.schedule.ticket;
    const previous = stored?.revision === round.revision ? stored : undefined;
    const readyQueues = requests.filter(({ rank }) => rank === ranks.ready);
    if (!previous || readyQueues.length > 0) await this.#readQueues(requests);
    const { fronts = new Map(), nextPosition = 0 } = this.#queues ?? {};
    const candidate = { review, position: previous?.position ?? nextPosition };
    for (const { queue, isHeld } of readyQueues) {
      if (isHeld) break;
      await addUnparkedMember(this.#ledger, queue, fronts.get(queue), candidate);
    }
    const isCaller = round.destination.type === "caller";
    const { revision } = round;
    const now = this.#inputs.wallTime;
    return buildTicket(
      { ...candidate, revision, requests, previous, isCaller, startsSend, now },
      fronts,
    );
  }

  async #readQueues(requests: { queue: string }[]): Promise<void> {
    const queues = requests.map(({ queue }) => queue);
    if (queues.every((queue) => this.#queues?.fronts.has(queue))) return;
    this.#queues = await readQueueFronts(this.#ledger, queues, this.#inputs);
    const destination = queues.find((queue) => queue.startsWith("destination/"));
    if (destination) this.#inputs.heads.set(destination, this.#queues.destinationHead);
  }

  /** Only the send in flight counts: a late result says nothing about the destination's state now. */
  async #recordResult(observation: Observation): Promise<void> {
    const { state, schedule } = this.#before as ReviewSnapshot;
    const lease = state.attempt && getAttemptSchedule(schedule, state.attempt).lease;
    const isProbe = Boolean(schedule.ticket?.isProbe);
    if (lease?.sendId !== observation.sendId || !(isProbe || isUnavailable(observation))) return;
    const { name } = state.round.destination;
    const definition = findSendingDefinition(this.#inputs, name);
    if (!definition) return;
    const head = await lockHead(this.#ledger, this.#ledger.db, "destination", name);
    const send = { isProbe, sendCount: state.attempt?.sends ?? 0, now: this.#inputs.wallTime };
    await this.#writeHead(name, head, updateBreaker(definition, head, observation, send));
  }

  async #writeHead(
    name: string,
    before: DestinationHead | undefined,
    after: DestinationHead | undefined,
  ): Promise<void> {
    if (after && after !== before)
      await writeHead(this.#ledger.db, `destination/${name}`, before, after);
  }

  #buildWrites(review: string, previous?: QueueTicket, ticket?: QueueTicket): Write[] {
    const { db } = this.#ledger;
    const [oldRows, newRows] = [previous, ticket].map((version) =>
      (version?.entries ?? []).map(({ queue, rank, slot, readyAt }) => ({
        review,
        queue,
        rank,
        position: version?.position ?? 0,
        slot: slot ?? null,
        ready_at: readyAt ?? null,
        is_waiting: Number(queue === version?.waitsOn),
      })),
    );
    const oldTexts = new Set(oldRows?.map((row) => JSON.stringify(row)));
    const changedRows = newRows?.filter((row) => !oldTexts.has(JSON.stringify(row))) ?? [];
    const leftQueues = (oldRows ?? [])
      .map(({ queue }) => queue)
      .filter((queue) => !newRows?.some((row) => row.queue === queue));
    const writes: Write[] = [];
    if (leftQueues.length > 0) writes.push(deleteEntries(db, review, leftQueues));
    if (changedRows.length > 0) writes.push(upsertEntries(db, changedRows));
    return writes;
  }
}
