import { sql } from "kysely";
import type { Queries } from "../tables.ts";

const batchSize = 500;

interface Decision {
  id: string;
  principal: string;
  via?: string;
  role: string;
  verdict: string;
}

/** The fields of release 0.1.0's events that flags derive from. Each event has only some. */
interface StoredEvent extends Decision {
  type: string;
  notCounted?: string;
  operationId: string;
  decision: Decision | string;
  outline: { policy: { rule?: string } };
}

/** Stores with each attempt of release 0.1.0 the flags that its round had at the claim. */
export async function flagAttempts(db: Queries): Promise<void> {
  for (let after: number | undefined = 0; after !== undefined;) {
    const { rows } = await sql<{ number: number; id: string; snapshot: string }>`
      select number, id, snapshot from reviews where number > ${after}
      order by number limit ${batchSize}`.execute(db);
    for (const { number, id, snapshot } of rows) {
      const state = JSON.parse(snapshot);
      // Only a snapshot of version 1 has its attempts at the top level.
      const attempts = [state.earlier ?? [], state.attempt ?? []].flat();
      if (attempts.length === 0) continue;
      const events = await sql<{ event: string }>`
        select event from events where chain = ${`review/${id}`} order by seq`.execute(db);
      const flags = collectClaimFlags(events.rows.map(({ event }) => JSON.parse(event)));
      if (flags.size === 0) continue;
      for (const attempt of attempts) attempt.flags = flags.get(attempt.operationId);
      await sql`update reviews set snapshot = ${JSON.stringify(state)} where number = ${number}`.execute(
        db,
      );
    }
    after = rows[batchSize - 1]?.number;
  }
}

/** By operation ID. Release 0.1.0 did not record whose edits remained, so every reviser is an editor. */
export function collectClaimFlags(events: StoredEvent[]): Map<string, string[]> {
  const flagsByOperationId = new Map<string, string[]>();
  const authorIds = new Set<string | undefined>();
  let decisions: Decision[] = [];
  let roundFlags: string[] = [];
  for (const event of events) {
    const { type, principal, role, verdict } = event;
    if (type === "proposed") authorIds.add(principal).add(event.via);
    if (type === "revised") authorIds.add(principal);
    if (type === "round-opened") {
      decisions = [];
      roundFlags = event.outline.policy.rule === "none" ? ["unreviewed"] : [];
    }
    if (type === "escalated") roundFlags = ["escalated"];
    if (type === "approval-carried") decisions.push(event.decision as Decision);
    if (type === "approval-voided") decisions = decisions.filter(({ id }) => id !== event.decision);
    if (type === "decided" && !event.notCounted) {
      if (verdict !== "ask")
        decisions = decisions.filter(
          (other) => other.principal !== principal || other.role !== role,
        );
      if (verdict !== "retract") decisions.push(event);
    }
    if (type !== "claimed") continue;
    const approvals = decisions.filter((decision) => decision.verdict === "approve");
    const flags = [
      approvals.some((approval) => authorIds.has(approval.principal)) && "self-approved",
      ...roundFlags,
      decisions.some(({ via }) => via) && "relayed",
    ].filter((flag) => flag !== false);
    if (flags.length > 0) flagsByOperationId.set(event.operationId, flags);
  }
  return flagsByOperationId;
}
