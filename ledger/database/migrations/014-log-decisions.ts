import { sql } from "kysely";
import type { Queries } from "../tables.ts";

const batchSize = 500;

/** Copies each review's counted approvals, rejections and answers from its chain to its snapshot. */
export async function logDecisions(db: Queries): Promise<void> {
  for (let after: number | undefined = 0; after !== undefined;) {
    const { rows } = await sql<{ number: number; id: string; snapshot: string }>`
      select number, id, snapshot from reviews where number > ${after}
      order by number limit ${batchSize}`.execute(db);
    for (const { number, id, snapshot } of rows) {
      const decisionLog = await readDecisionLog(db, id);
      if (decisionLog.length === 0) continue;
      const stored = JSON.parse(snapshot);
      // Snapshot version 1 has no `state` key: it is the state itself.
      (stored.state ?? stored).decisionLog = decisionLog;
      await sql`update reviews set snapshot = ${JSON.stringify(stored)} where number = ${number}`.execute(
        db,
      );
    }
    after = rows[batchSize - 1]?.number;
  }
}

async function readDecisionLog(db: Queries, id: string): Promise<object[]> {
  const { rows } = await sql<{ event: string; at: string }>`
    select event, at from events where chain = ${`review/${id}`} and type in ('decided', 'overridden')
    order by seq`.execute(db);
  return rows.flatMap(({ event, at }) => {
    const { type, principal, verdict, round, decidedAt, notCounted } = JSON.parse(event);
    if (type === "overridden")
      return { principal, verdict: "approve", round, decidedAt: at, override: true };
    const isLogged = !notCounted && ["approve", "reject", "answer"].includes(verdict);
    return isLogged ? { principal, verdict, round, decidedAt } : [];
  });
}
