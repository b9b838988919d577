import type { Call, CallReply } from "../../domain/api/call.ts";
import type { Action } from "../../domain/api/requests.ts";
import type { Review } from "../../domain/api/review.ts";
import { getExecutionRound, getRoundAction } from "../../domain/api/review-result.ts";
import { findEarlierNote } from "../../domain/calls/repeat.ts";
import { getActionKey } from "../../domain/execution/hold.ts";
import {
  buildRefusalOutcome,
  buildReviewOutcome,
  type CallOutcome,
  formatAgainHint,
  formatEditNotice,
} from "../../domain/presentation/call-outcome.ts";
import type { Principal } from "../../domain/principal.ts";
import { getReviewChain, readContents } from "../database/chains.ts";
import type { Queries } from "../database/tables.ts";
import type { Ledger } from "../ledger.ts";
import { readRound } from "../reviews/queries.ts";
import type { CallProgress } from "./advance-call.ts";

const maxQuotedComments = 20;
const repeatableStatuses = ["already-ran", "failed", "incomplete", "expired"];
const claimedOutcome: CallOutcome = {
  status: "claimed",
  message: "It is approved. Run it once, and report the outcome.",
};

/** Distinguishes the caller's own action from one that a revision put under review. */
export async function buildCallReply(
  ledger: Ledger,
  viewer: Principal,
  call: Call,
  { id, digest, claim, review, isOtherRequest }: CallProgress,
  link: string,
): Promise<CallReply> {
  const details = call.inspect && !claim ? review : undefined;
  const fields = { review: { id, digest, link }, ...claim, details };
  if (!review) return { ...claimedOutcome, ...fields };

  const round = await getExecutionRound(review, (_, number) =>
    readRound(ledger, viewer, id, number),
  );
  const action = getRoundAction(round);
  const edited = action && getActionKey(action) !== getActionKey(call) ? action : undefined;
  const isEarlierRound = action && round.round !== review.round;
  if (isEarlierRound ? edited : isOtherRequest)
    return { ...buildRefusalOutcome(review, isEarlierRound ? edited : undefined), ...fields };

  const outcome = claim
    ? claimedOutcome
    : await describeUnclaimedCall(ledger.db, call, review, link, action);
  const { status, message } = outcome;
  // While it is pending, repeating the call is how the edited one comes to run.
  const warning = status === "pending" ? "" : " Do not repeat your own call.";
  const comments = edited ? await listEventTexts(ledger.db, id, "commented", review.author) : [];
  const editNotice = edited && formatEditNotice(review, call, edited, comments) + warning;
  const earlierNote = status === "pending" && findEarlierNote(review);
  const sentences = [
    earlierNote && `${earlierNote} As for this call:`,
    editNotice,
    message,
    repeatableStatuses.includes(status) && formatAgainHint(id, call.id !== undefined),
  ];
  return {
    ...outcome,
    ...fields,
    message: sentences.filter(Boolean).join(" "),
    edited,
    notice: editNotice,
  };
}

async function describeUnclaimedCall(
  db: Queries,
  call: Call,
  review: Review,
  link: string,
  action?: Action,
): Promise<CallOutcome> {
  const { id, status, packet, execution, explanation } = review;
  if (packet && packet.destination.type !== "caller") {
    const message = `It did not run here: the destination of ${review.operation} is not of the type caller, so Countersign sends it. ${explanation.summary}`;
    return { status: "refused", message };
  }
  if (execution.claimable && action?.operation !== call.operation) {
    const message = `It was approved, but did not run. This caller runs only ${call.operation}.`;
    return { status: "refused", message };
  }
  const [reason] = status === "withdrawn" ? await listEventTexts(db, id, "withdrawn") : [];
  return buildReviewOutcome(review, link, reason);
}

/** The texts of the review's latest events of `type`, oldest first; with `author`, only that principal's. */
async function listEventTexts(
  db: Queries,
  id: string,
  type: "commented" | "withdrawn",
  author?: string,
): Promise<string[]> {
  const rows = await db
    .selectFrom("events")
    .select("event")
    .where("chain", "=", getReviewChain(id))
    .where("type", "=", type)
    .orderBy("seq")
    .execute();
  const digests = rows
    .map(({ event }): { principal: string; content?: string } => JSON.parse(event))
    .filter(({ principal }) => principal === (author ?? principal))
    .slice(-maxQuotedComments)
    .flatMap(({ content }) => content ?? []);
  const contents = await readContents(db, digests);
  return digests.flatMap((digest) => (contents.get(digest)?.value as string | undefined) ?? []);
}
