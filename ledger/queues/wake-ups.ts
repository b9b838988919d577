import { sql } from "kysely";
import { isAdmitted } from "../../domain/execution/queue.ts";
import { parseQueueName } from "../../domain/execution/queue-ticket.ts";
import { readHead } from "../database/heads.ts";
import { defineQuery } from "../database/query-templates.ts";
import type { Ledger } from "../ledger.ts";
import { readCurrentConfiguration } from "../reviews/input-loader.ts";
import { addUnparkedMember, readQueueFronts } from "./fronts.ts";

const selectWaitedQueues = defineQuery((_, queues: string[]) => {
  const selections = queues.map(
    (queue) => sql`select queue from (select queue from queue_entries
      where queue = ${queue} and is_waiting = 1 limit 1) as waiting`,
  );
  return sql<{ queue: string }>`${sql.join(selections, sql` union all `)}`;
});

/** Those of `queues` on which a review waits, in the order in which a review passes them. */
export async function filterWaitedQueues({ db }: Ledger, queues: string[]): Promise<string[]> {
  if (queues.length === 0) return [];
  const kinds = ["hold", "target", "destination"];
  const getKindIndex = (queue: string): number => kinds.indexOf(parseQueueName(queue).kind);
  return (await db.executeQuery(selectWaitedQueues(db, queues))).rows
    .map(({ queue }) => queue)
    .sort((first, second) => getKindIndex(first) - getKindIndex(second));
}

/** The waiting reviews that `queue` now admits, apart from one whose own timer will wake it. */
export async function listWakeableReviews(ledger: Ledger, queue: string): Promise<string[]> {
  const { kind, name } = parseQueueName(queue);
  if (kind === "hold" && (await readHead(ledger.db, "hold", name))?.reservations?.length) return [];
  const inputs = { configuration: await readCurrentConfiguration(ledger), wallTime: ledger.now() };
  const front = (await readQueueFronts(ledger, [queue], inputs)).fronts.get(queue);
  if (!front) return [];
  const waiting = front.members.filter(
    (member) => member.is_waiting && member.ready_at !== front.delay?.until,
  );
  if (waiting[0]) await addUnparkedMember(ledger, queue, front, waiting[0]);
  return waiting.filter((member) => isAdmitted(front, member)).map(({ review }) => review);
}

/** The queues that may have missed a wake-up: each destination's, and any whose first member waits. */
export async function listStalledQueues({ db }: Ledger): Promise<string[]> {
  const { rows } = await sql<{ queue: string }>`
    select queue from (select distinct queue from queue_entries where is_waiting = 1) as waited
    where queue like 'destination/%' or (select is_waiting from queue_entries
      where queue = waited.queue order by rank, position, review limit 1) = 1
      and not exists (select 1 from heads where subject = waited.queue and value like '%"holder"%')
  `.execute(db);
  return rows.map(({ queue }) => queue);
}
