import { sql } from "kysely";
import { isReviewer, mayReadReview } from "../../domain/policy/access.ts";
import type { StoredPolicy } from "../../domain/policy/stored-policy.ts";
import type { Principal } from "../../domain/principal.ts";
import type { IdenticalActionReason } from "../../domain/review/reason.ts";
import { decodeReviewState } from "../../domain/review/snapshot.ts";
import { getLastReviewedPolicy, isOpen, type ReviewState } from "../../domain/review/state.ts";
import { defineQuery } from "../database/query-templates.ts";
import type { Queries } from "../database/tables.ts";

const maxScannedRejections = 20;
const reportedStatuses = ["rejected", "executed", "open"] as const;
type ActionStatus = (typeof reportedStatuses)[number] | "closed";

/** The tags under which other reviews find the review's action, and those that it had rejected. */
export function buildActionTags(state: ReviewState): string[] {
  const { holdKeys, attempt, rejectedActionKeys = [] } = state;
  const isExecuted = attempt && attempt.status !== "failed";
  const status = isOpen(state) ? "open" : isExecuted ? "executed" : "closed";
  return [
    ...(holdKeys ? [buildActionTag(holdKeys.action, status)] : []),
    ...rejectedActionKeys.map((key) => buildActionTag(key, "rejected")),
  ];
}

const selectLatestTagged = defineQuery((_, tags: string[], exceptId: string) => {
  // Two for each tag, since one of them may be `exceptId`.
  const scans = tags.map(
    (tag) =>
      sql`select review from (select review from tags where tag = ${tag} order by review desc limit 2) as latest`,
  );
  return sql<{ snapshot: string }>`select snapshot from reviews
    where number in (${sql.join(scans, sql` union all `)}) and id <> ${exceptId} order by number desc`;
});

/** For each status, the latest other review of the same action. It is named only if `viewer` may read it. */
export async function findIdenticalActions(
  db: Queries,
  state: ReviewState,
  viewer: Principal,
): Promise<IdenticalActionReason[]> {
  const { id, holdKeys } = state;
  if (!holdKeys) return [];
  const tags = reportedStatuses.map((status) => buildActionTag(holdKeys.action, status));
  const { rows } = await db.executeQuery(selectLatestTagged(db, tags, id));
  const others = rows.map(({ snapshot }) => decodeReviewState(snapshot).state);
  return reportedStatuses.flatMap((status): IdenticalActionReason[] => {
    const other = others.find((candidate) =>
      buildActionTags(candidate).includes(buildActionTag(holdKeys.action, status)),
    );
    if (!other) return [];
    const review = mayReadReview(other, viewer) ? other.id : undefined;
    // A proposer must not be able to test guesses against reviews that it may not read.
    if (!review && !isReviewer(state, viewer)) return [];
    if (status !== "executed") return [{ code: `identical-${status}`, review }];
    const { claimedAt: at, status: outcome } = other.attempt as NonNullable<ReviewState["attempt"]>;
    if (outcome === "incomplete") return [{ code: "identical-incomplete", review, at }];
    return [{ code: "identical-executed", review, at, isConfirmed: outcome === "succeeded" }];
  });
}

/** The policy of the latest review from `sender` in which the action `key` was rejected. */
export async function findRejectedPolicy(
  db: Queries,
  key: string,
  sender: string,
): Promise<StoredPolicy | undefined> {
  const latest = db
    .selectFrom("tags")
    .select("review")
    .where("tag", "=", buildActionTag(key, "rejected"))
    .orderBy("review", "desc")
    .limit(maxScannedRejections);
  const rows = await db
    .selectFrom("reviews")
    .select("snapshot")
    .where("number", "in", latest)
    .orderBy("number", "desc")
    .execute();
  // Another sender's rejection would let a proposer test guesses against reviews it may not read.
  const state = rows
    .map(({ snapshot }) => decodeReviewState(snapshot).state)
    .find(({ proposer, via }) => [proposer, via].includes(sender));
  return state && getLastReviewedPolicy(state);
}

/** Whether any review that is not erased has the action `key`. */
export async function isActionInUse(db: Queries, key: string): Promise<boolean> {
  const tags = [...reportedStatuses, "closed" as const].map((status) =>
    buildActionTag(key, status),
  );
  return Boolean(
    await db
      .selectFrom("tags")
      .select("review")
      .where("tag", "in", tags)
      .limit(1)
      .executeTakeFirst(),
  );
}

function buildActionTag(key: string, status: ActionStatus): string {
  return `action:${key.slice(-32)}:${status}`;
}
