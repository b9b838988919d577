import { sql } from "kysely";
import { defaultConcurrency } from "../../domain/config/send-options.ts";
import {
  type DestinationHead,
  getSendAllowance,
  type SendAllowance,
} from "../../domain/execution/backpressure.ts";
import {
  isAdmitted,
  isEarlier,
  type QueueFront,
  type QueueMember,
} from "../../domain/execution/queue.ts";
import { findSendingDefinition, isReady } from "../../domain/execution/queue-requests.ts";
import { parseQueueName, ranks } from "../../domain/execution/queue-ticket.ts";
import { applyReviewClock } from "../../domain/review/clock.ts";
import type { ReviewInputs } from "../../domain/review/inputs.ts";
import { decodeReviewState } from "../../domain/review/snapshot.ts";
import { defineQuery } from "../database/query-templates.ts";
import type { Tables } from "../database/tables.ts";
import type { Ledger } from "../ledger.ts";
import { loadReviewInputs } from "../reviews/input-loader.ts";

type QueueRow = Tables["queue_entries"];

export interface QueueSnapshot {
  fronts: Map<string, SendAllowance & { members: QueueRow[] }>;
  /** The head of the one `destination` queue among those read. */
  destinationHead?: DestinationHead;
  /** The position of a review that is approved now. */
  nextPosition: number;
}

const maxParkedPageSize = 64;

const selectFronts = defineQuery(
  (_, scans: { queue: string; maxRank: number; limit: number }[], destination: string) => {
    const selections = scans.map(
      ({ queue, maxRank, limit }) => sql`select * from (select * from queue_entries
        where queue = ${queue} and rank <= ${maxRank}
        order by rank, position, review limit ${limit}) as front`,
    );
    return sql<QueueRow & { last_event: number; head: string | null }>`
      select members.*, common.* from (select (select max(number) from events) as last_event,
        (select value from heads where subject = ${destination}) as head) as common
      left join (${sql.join(selections, sql` union all `)}) as members on true`;
  },
);

/** Reads the fronts of `queues` in one statement, at a cost that does not depend on their lengths. */
export async function readQueueFronts(
  { db }: Ledger,
  queues: string[],
  inputs: Pick<ReviewInputs, "configuration" | "wallTime">,
): Promise<QueueSnapshot> {
  const destination = queues.find((queue) => parseQueueName(queue).kind === "destination");
  const definition = destination
    ? findSendingDefinition(inputs, parseQueueName(destination).name)
    : undefined;
  const concurrency = definition?.concurrency ?? defaultConcurrency;
  // One more than the queue admits, since one of the rows may be the reader's own.
  const scans = queues.map((queue) =>
    queue === destination
      ? { queue, maxRank: ranks.ready, limit: concurrency + 1 }
      : { queue, maxRank: ranks.parked, limit: 2 },
  );
  const { rows } = await db.executeQuery(selectFronts(db, scans, destination ?? ""));

  const destinationHead = rows[0]?.head ? JSON.parse(rows[0].head) : undefined;
  const fronts: QueueSnapshot["fronts"] = new Map();
  for (const queue of queues) {
    const allowance =
      definition && queue === destination
        ? getSendAllowance(definition, destinationHead, inputs.wallTime)
        : { concurrency: 1, burst: 1 };
    fronts.set(queue, { ...allowance, members: rows.filter((row) => row.queue === queue) });
  }
  return { fronts, destinationHead, nextPosition: rows[0]?.last_event ?? 0 };
}

/**
 * A parked review becomes ready before its workflow learns of it, as when a pause ends. So if `queue`
 * would admit `candidate`, this adds to `front` an earlier parked member that is ready by now.
 */
export async function addUnparkedMember(
  ledger: Ledger,
  queue: string,
  front: QueueFront,
  candidate: Pick<QueueMember, "review" | "position">,
): Promise<void> {
  const mayHaveParked =
    front.members.length > 1 ||
    front.members.some((member) => member.rank === ranks.parked && isEarlier(member, candidate));
  if (parseQueueName(queue).kind === "destination") return;
  if (!mayHaveParked || !isAdmitted(front, candidate)) return;

  let after = { position: -1, review: "" };
  for (let pageSize = 1; ; pageSize = Math.min(pageSize * 4, maxParkedPageSize)) {
    // A member may have left `parked` since `front` was read, so one statement reads every rank.
    const selections = Object.values(ranks).map(
      (rank) => sql`select * from (select * from queue_entries
        where queue = ${queue} and rank = ${rank} and review <> ${candidate.review}
        and (position, review) > (${after.position}, ${after.review})
        and (position, review) < (${candidate.position}, ${candidate.review})
        and coalesce(ready_at, 0) <= ${ledger.now()}
        order by position, review limit ${pageSize}) as page`,
    );
    const { rows } = await sql<QueueRow & { snapshot: string }>`
      select members.*, snapshot from (${sql.join(selections, sql` union all `)}) as members
      join reviews on reviews.id = members.review order by position, review`.execute(ledger.db);
    if (rows.length === 0) return;
    const scopes = rows.map((row) => ({ row, snapshot: decodeReviewState(row.snapshot) }));
    const inputs = await loadReviewInputs(ledger, scopes);
    for (const { row, snapshot } of scopes) {
      after = row;
      const isParked =
        row.rank === ranks.parked && !isReady(snapshot.state, applyReviewClock(snapshot, inputs));
      if (isParked) continue;
      front.members.push({ ...row, rank: ranks.ready });
      return;
    }
    if (rows.length < pageSize) return;
  }
}
