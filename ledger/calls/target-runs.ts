import type { Insertable } from "kysely";
import { getTargetRun, type TargetRun } from "../../domain/calls/repeat.ts";
import { listAttempts, type ReviewState } from "../../domain/review/state.ts";
import { defineQuery } from "../database/query-templates.ts";
import type { Queries, Tables } from "../database/tables.ts";
import type { Write } from "../database/writes.ts";

/** A failed attempt changed nothing, so it keeps only its position. */
function getRunKeys(state: ReviewState): { target: string | null; action: string | null } {
  const run = state.attempt && state.attempt.status !== "failed" ? getTargetRun(state) : undefined;
  return run ?? { target: null, action: null };
}

const insertRun = defineQuery((db, row: Insertable<Tables["target_runs"]>) =>
  db.insertInto("target_runs").values(row),
);

/**
 * An erasure removes the keys of the run of `review`. If the previous run on its target had another
 * action, that one's key becomes `superseded`, so that `hasLaterRun` still finds a change.
 */
function markPreviousRun(db: Queries, review: string): Write {
  const erased = db.selectFrom("target_runs").where("review", "=", review);
  const previous = db
    .selectFrom("target_runs")
    .select("number")
    .where("target", "=", erased.select("target"))
    .where("number", "<", erased.select("number"))
    .orderBy("number", "desc")
    .limit(1);
  return db
    .updateTable("target_runs")
    .set({ action: "superseded" })
    .where("number", "=", previous)
    .where("action", "<>", erased.select("action"));
}

/** Keeps `target_runs` in step with one command. A claim only inserts, so claims never wait for each other. */
export function buildRunWrites(
  db: Queries,
  before: ReviewState | undefined,
  after: ReviewState,
): Write[] {
  const { id: review, attempt, earlier } = after;
  if (!attempt) return [];
  const keys = getRunKeys(after);
  // An earlier attempt that proves to have run becomes the current one, and is no new run.
  if (
    before &&
    listAttempts(before).some(({ operationId }) => operationId === attempt.operationId)
  ) {
    if (getRunKeys(before).action === keys.action) return [];
    const update = db.updateTable("target_runs").set(keys).where("review", "=", review);
    return after.erased ? [markPreviousRun(db, review), update] : [update];
  }
  const insert = insertRun(db, { review, ...keys });
  if (earlier.length === 0 && !before?.attempt) return [insert];
  return [db.deleteFrom("target_runs").where("review", "=", review), insert];
}

/** Whether a different action has been claimed on the target of `run` since `review` was, and has not failed. */
export async function hasLaterRun(db: Queries, review: string, run: TargetRun): Promise<boolean> {
  const position = db.selectFrom("target_runs").select("number").where("review", "=", review);
  const later = await db
    .selectFrom("target_runs")
    .select("number")
    .where("target", "=", run.target)
    .where("number", ">=", position)
    .where("action", "<>", run.action)
    .limit(1)
    .executeTakeFirst();
  return later !== undefined;
}
