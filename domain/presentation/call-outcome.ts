import type { CallReply } from "../api/call.ts";
import type { Action } from "../api/requests.ts";
import type { Review } from "../api/review.ts";
import type { Json } from "../values.ts";

export type CallOutcome = Pick<CallReply, "status" | "message" | "value" | "answer">;

const neverRetry =
  "It may or may not have taken effect. Do not retry it: a person has to check what happened.";

/** How to get a new review of a finished call. It ends the message, so that an adapter can replace it. */
export function formatAgainHint(reviewId: string, hasExplicitId: boolean): string {
  return hasExplicitId
    ? "If another run is intended, ask again under another id."
    : `If another run is intended, ask again with again: ${JSON.stringify(reviewId)}.`;
}

/** The outcome of a call that ran nothing itself. */
export function buildReviewOutcome(
  review: Review,
  link: string,
  withdrawalReason?: string,
): CallOutcome {
  const { status, execution, explanation } = review;
  const receipt = (execution.settledBy ? {} : (execution.receipt ?? {})) as {
    result?: Json;
    error?: string;
    omitted?: string;
  };
  if (execution.status === "succeeded") {
    const settled = execution.settledBy ? ` ${execution.why}` : "";
    const lost = receipt.omitted ? ` Its result was not recorded. ${receipt.omitted}` : "";
    const erased = review.erased ? " Its result, and any edit of it, have been erased." : "";
    const message = `Nothing ran now. It already ran at ${execution.claimedAt}, under review ${review.id}, and was not run again.${settled}${lost}${erased}`;
    return { status: "already-ran", value: receipt.result, message };
  }
  if (execution.status !== "none" && execution.status !== "running") {
    const message = describeFailure(execution.status, receipt.error ?? execution.why);
    return { status: execution.status, message: `${message} It was not run again.` };
  }
  if (status === "answered") {
    const answer = listDecisionsWithReason(review, "answer")
      .map(({ reason }) => reason)
      .join("\n");
    return {
      status,
      answer,
      message: `It did not run. ${formatReasons(review, "answer", "answered in its place") || explanation.summary}`,
    };
  }
  if (status === "rejected") {
    const message = `It did not run, and must not be retried. ${explanation.summary} ${formatReasons(review, "reject", "said")}`;
    return { status, message: message.trim() };
  }
  if (status === "expired") return { status, message: `It did not run. ${explanation.summary}` };
  // A restore withdraws reviews that may have run since the backup, and its reason says so.
  if (status === "withdrawn") {
    const reason = withdrawalReason ? ` The reason: ${JSON.stringify(withdrawalReason)}.` : "";
    return { status, message: `Nothing ran now. ${explanation.summary}${reason}` };
  }
  const state = execution.status === "running" ? "It has not finished." : "It has not run yet.";
  const parts = [
    state,
    explanation.summary,
    formatReasons(review, "ask", "asks"),
    `The review is at ${link}`,
  ];
  return { status: "pending", message: parts.filter(Boolean).join(" ") };
}

/** The outcome of a call whose review has another action. `ran` took effect instead. */
export function buildRefusalOutcome(
  { id, erased, explanation }: Review,
  ran?: Action,
): CallOutcome {
  const cause = ran
    ? `It did not run: review ${id} has already carried out ${JSON.stringify(ran)} instead.`
    : erased
      ? `Nothing ran now: review ${id} has been erased, and may or may not have been about this request.`
      : `It did not run: review ${id} is about an earlier, different request.`;
  return { status: "refused", message: `${cause} ${explanation.summary}` };
}

/** Who changed the action, to what, and any words of theirs or the approvers' on why. */
export function formatEditNotice(
  review: Review,
  asked: Action,
  edited: Action,
  comments: string[],
): string {
  const changes = (["operation", "target"] as const)
    .filter((field) => edited[field] !== asked[field])
    .map((field) => `The ${field} became ${JSON.stringify(edited[field])}.`);
  return [
    `${review.author} edited this call, so what follows is about the edited call and not yours.`,
    ...changes,
    `Its arguments are ${JSON.stringify(edited.payload)}.`,
    ...comments.map((text) => `${review.author} commented: ${JSON.stringify(text)}.`),
    formatReasons(review, "approve", "approved it, saying"),
  ]
    .filter(Boolean)
    .join(" ");
}

export function describeFailure(status: "failed" | "incomplete" | "unknown", cause = ""): string {
  const sentence = cause.trim().replace(/[^.!?]$/, "$&.");
  if (status === "incomplete")
    return `It was approved and ran, but did not complete, and some effects may remain: ${sentence}`;
  return status === "failed"
    ? `It was approved, but failed, and had no effect: ${sentence}`
    : `The outcome is unknown: ${sentence} ${neverRetry}`;
}

function listDecisionsWithReason(
  { explanation, round }: Review,
  verdict: string,
): { principal: string; reason?: string }[] {
  return explanation.counted.filter(
    (decision) =>
      decision.verdict === verdict &&
      (decision.round === round || verdict === "reject") &&
      decision.reason,
  );
}

function formatReasons(review: Review, verdict: string, verb: string): string {
  return listDecisionsWithReason(review, verdict)
    .map(({ principal, reason }) => `${principal} ${verb}: ${JSON.stringify(reason)}.`)
    .join(" ");
}
