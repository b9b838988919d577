import type { Review } from "../../domain/api/review.ts";
import { isCallReview } from "../../domain/calls/request.ts";
import { formatReason } from "../../domain/presentation/reasons.ts";
import type { Ledger } from "../ledger.ts";

/** Records that a caller waits for `review` at `server`. It lapses at `until`, in case that server dies. */
export async function recordWait(
  { db }: Ledger,
  wait: { review: string; server: string; until: number },
): Promise<void> {
  await db
    .insertInto("call_waits")
    .values(wait)
    .onConflict((conflict) =>
      conflict.columns(["review", "server"]).doUpdateSet({ until: wait.until }),
    )
    .execute();
}

/** Also deletes the review's lapsed waits. */
export async function deleteWait(
  { db, now }: Ledger,
  review: string,
  server: string,
): Promise<void> {
  await db
    .deleteFrom("call_waits")
    .where("review", "=", review)
    .where((where) => where.or([where("server", "=", server), where("until", "<=", now())]))
    .execute();
}

/** Marks the open review of a call for which no caller waits. It is a change of `version`, so open pages follow. */
export async function markIfUnattended({ db, now }: Ledger, review: Review): Promise<Review> {
  const { id, status, execution, explanation, version } = review;
  const isOpen = execution.status === "none" && (status === "pending" || status === "approved");
  if (!isOpen || !isCallReview(review)) return review;
  const wait = await db
    .selectFrom("call_waits")
    .select("review")
    .where("review", "=", id)
    .where("until", ">", now())
    .executeTakeFirst();
  if (wait) return review;
  const warning = formatReason({ code: "no-caller", principal: review.via ?? review.proposer });
  return {
    ...review,
    version: `${version}-unattended`,
    isUnattended: true,
    explanation: { ...explanation, warnings: [warning, ...explanation.warnings] },
  };
}
