import { sql } from "kysely";
import { listRoles } from "../../domain/config/policy.ts";
import { hashText } from "../../domain/digest.ts";
import { getRecordedNeedKind } from "../../domain/execution/operator-need.ts";
import { isAssignedRole } from "../../domain/policy/assignment.ts";
import { listAwaitedKeys, listReviewerKeys } from "../../domain/policy/reviewer-keys.ts";
import { listActivityTimes } from "../../domain/review/decision-history.ts";
import { listFlags } from "../../domain/review/flags.ts";
import { listDependencies } from "../../domain/review/input-phases.ts";
import { decodeReviewState, type ReviewSnapshot } from "../../domain/review/snapshot.ts";
import { isLive, isOpen, type ReviewState } from "../../domain/review/state.ts";
import { defineQuery } from "../database/query-templates.ts";
import type { Queries } from "../database/tables.ts";
import { executeWrites, type Write } from "../database/writes.ts";
import { buildActionTags } from "./identical-actions.ts";
import { buildTimeTags } from "./periods.ts";
import { buildQueueTags } from "./queue-tags.ts";
import { selectReviewNumber } from "./tag-queries.ts";

const rebuildBatchSize = 500;

/** Hashed, because a label may be too long to index or hold a NUL, which PostgreSQL refuses. */
export function buildLabelTag(label: string): string {
  return `label:${hashText(label).slice(-32)}`;
}

/** A live review has one for each dependency, and is signaled when that changes. */
export function buildWatchTag(subject: string): string {
  return `watch:${subject}`;
}

/** Its dependents have told their `replyTo` workflow that they are claimable, and may need `holdKey`. */
export function buildClaimableSubject(holdKey: string): string {
  return `claimable/${holdKey}`;
}

export function buildNeedTag(kind: string, operation: string): string {
  return `needs-operator:${kind}:${operation}`;
}

/** Those who decided an earlier round in a role that the current round does not have, or assigns. */
export function listFormerReviewers({ deciders = [], round }: ReviewState): string[] {
  return deciders
    .filter(
      ({ role, isAssignee }) =>
        isAssignee || isAssignedRole(round.policy, role) || !listRoles(round.policy).includes(role),
    )
    .map(({ principal }) => principal);
}

export function buildTags(snapshot: ReviewSnapshot): Set<string> {
  const { state } = snapshot;
  const { proposer, via, round, status, attempt, heading } = state;
  const needKind = getRecordedNeedKind(snapshot);
  return new Set([
    `status:${status}`,
    `execution:${attempt?.status ?? "none"}`,
    `operation:${round.operation}`,
    `proposer:${proposer}`,
    `proposer:${via ?? proposer}`,
    ...listReviewerKeys(state).map((key) => `role:${key}`),
    ...listFormerReviewers(state).map((principal) => `decider:${principal}`),
    ...(state.decisionLog ?? []).map(({ principal }) => `decided-by:${principal}`),
    ...listActivityTimes(state).flatMap(buildTimeTags),
    ...listFlags(state).map((flag) => `flag:${flag}`),
    ...buildQueueTags(state),
    ...buildActionTags(state),
    ...(needKind ? [buildNeedTag(needKind, round.operation)] : []),
    ...listAwaitedKeys(state).map((key) => `awaits:${key}`),
    ...round.contexts.map(({ key }) => `context:${key}`),
    ...Object.entries(heading?.labels ?? {}).map(([name, value]) =>
      buildLabelTag(`${name}=${value}`),
    ),
    ...(isLive(state)
      ? [`operation/${round.operation}`, ...listDependencies(snapshot)].map(buildWatchTag)
      : []),
    ...listClaimableSubjects(snapshot).map(buildWatchTag),
  ]);
}

/** A claimable review is in no queue, so the reservation of one of its holds has to signal it. */
function listClaimableSubjects({ state, schedule }: ReviewSnapshot): string[] {
  const holdKeys = isOpen(state) && schedule.signaledResultKey ? state.holdKeys : undefined;
  return holdKeys ? [holdKeys.action, holdKeys.target].map(buildClaimableSubject) : [];
}

const deleteTags = defineQuery((db, id: string, tags: string[]) =>
  db.deleteFrom("tags").where("tag", "in", tags).where("review", "=", selectReviewNumber(db, id)),
);
const insertTags = defineQuery(
  (db, id: string, tags: string[]) => sql`insert into tags (tag, review)
    select column1, ${selectReviewNumber(db, id)} from (values (${sql.join(tags, sql`), (`)})) as added`,
);

export function buildTagWrites(
  transaction: Queries,
  before: ReviewSnapshot | undefined,
  after: ReviewSnapshot,
): Write[] {
  const oldTags = before ? buildTags(before) : new Set<string>();
  const newTags = buildTags(after);
  const [removed, added] = [[...oldTags.difference(newTags)], [...newTags.difference(oldTags)]];
  const writes: Write[] = [];
  if (removed.length > 0) writes.push(deleteTags(transaction, after.state.id, removed));
  if (added.length > 0) writes.push(insertTags(transaction, after.state.id, added));
  return writes;
}

/** A page of the live reviews that depend on `subject`, oldest first. */
export async function listDependentReviews(
  db: Queries,
  subject: string,
  after: number,
  limit: number,
): Promise<(ReviewSnapshot & { number: number })[]> {
  const page = db
    .selectFrom("tags")
    .select("review")
    .where("tag", "=", buildWatchTag(subject))
    .where("review", ">", after)
    .orderBy("review")
    .limit(limit);
  const rows = await db
    .selectFrom("reviews")
    .select(["number", "snapshot"])
    .where("number", "in", page)
    .orderBy("number")
    .execute();
  return rows.map(({ number, snapshot }) => ({ number, ...decodeReviewState(snapshot) }));
}

export async function* iterateDependentReviews(
  db: Queries,
  subject: string,
): AsyncGenerator<ReviewSnapshot[]> {
  for (let after = 0; ;) {
    const page = await listDependentReviews(db, subject, after, 200);
    if (page.length === 0) return;
    yield page;
    after = page.at(-1)?.number ?? after;
  }
}

/** Recomputes the whole index from the reviews' snapshots, in batches. */
export async function rebuildTags(db: Queries): Promise<void> {
  await db.deleteFrom("tags").execute();
  for (let after: number | undefined = 0; after !== undefined;) {
    const rows: { number: number; snapshot: string }[] = await db
      .selectFrom("reviews")
      .select(["number", "snapshot"])
      .where("number", ">", after)
      .orderBy("number")
      .limit(rebuildBatchSize)
      .execute();
    for (const { snapshot } of rows)
      await executeWrites(db, buildTagWrites(db, undefined, decodeReviewState(snapshot)));
    after = rows[rebuildBatchSize - 1]?.number;
  }
}
