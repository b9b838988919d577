import type { Review } from "../../domain/api/review.ts";
import { escapeHiddenCharacters } from "../../domain/presentation/hidden-characters.ts";
import { truncateText } from "../../domain/presentation/json.ts";
import { buildReviewUrl } from "../../domain/presentation/review-url.ts";
import type { MessageKind } from "./topics.ts";

/** The channel-independent content of a message. Each string is one line. */
export interface MessageContent {
  subject: string;
  parts: { lines: string[]; action: string; link: string }[];
}

const maxListedReviews = 20;
const maxLineLength = 300;

const headlines: Record<MessageKind, [direct: string, broadcast: string]> = {
  turn: ["Your turn", "Review needed"],
  reminder: ["Reminder", "Reminder"],
  stale: ["Your approval went stale", "An approval went stale"],
  question: ["A reviewer asks for evidence", "A reviewer asks for evidence"],
  unfillable: ["Nobody can approve", "Nobody can approve"],
  blocked: ["Blocked", "Blocked"],
  overridden: ["Emergency override", "Emergency override"],
  objection: ["A reviewer objects to an override", "A reviewer objects to an override"],
  held: ["Approved, and held", "Approved, and held"],
  unknown: ["Outcome unknown", "Outcome unknown"],
  finished: ["Finished", "Finished"],
};

/** Removes line breaks and marks deceptive characters, so that user input cannot inject or reorder a line. */
function sanitizeLine(text: string, maxLength = maxLineLength): string {
  return truncateText(escapeHiddenCharacters(text.replace(/[\p{Cc}\p{Z}]+/gu, " ")), maxLength);
}

export function buildDetailLines(
  kind: MessageKind,
  review: Review,
  recipient: string | undefined,
): string[] {
  const { explanation, you, round, openedBecause, decideBy } = review;
  const invalidatedApproval = explanation.notCounted.findLast(
    ({ principal, verdict }) => verdict === "approve" && principal === (recipient ?? principal),
  );
  const roles = you.seats
    .filter(({ isTurn }) => isTurn)
    .map(({ role, delegator }) => (delegator ? `${role} for ${delegator}` : role));
  const editors = explanation.editors.filter((editor) => editor !== review.proposer);
  const choiceFields = kind === "turn" ? (review.choices ?? []).map(({ field }) => field) : [];
  const isReopened = kind === "turn" && round > 1;
  return [
    kind === "stale" &&
      invalidatedApproval &&
      `The approval by ${invalidatedApproval.principal} no longer counts. ${invalidatedApproval.why}`,
    isReopened && `This is round ${round}: ${openedBecause}.`,
    editors.length > 0 && `The action was edited by ${editors.join(" and ")}.`,
    explanation.summary,
    choiceFields.length > 0 && `Reviewers choose ${choiceFields.join(" and ")}.`,
    roles.length > 0 && `It is your turn, as ${roles.join(" or ")}.`,
    kind === "unfillable" &&
      "The policy's expressions failed, or name too few people who can approve. The review says which.",
    kind === "blocked" && "It needs an operator. The Operations page says what to do.",
    kind === "overridden" &&
      you.followUpRoles &&
      `You were skipped as ${you.followUpRoles.join(" and ")}. It stays in your list until you record a verdict.`,
    decideBy && `It expires at ${new Date(decideBy).toUTCString()}.`,
  ].filter((line) => typeof line === "string");
}

/**
 * Identifies the reviews and states their status. Omits payloads, facts and reasons, which require
 * sign-in.
 */
export function buildMessageContent(
  kind: MessageKind,
  reviews: Review[],
  recipient: string | undefined,
  publicUrl: string,
): MessageContent {
  const headline = headlines[kind][recipient ? 0 : 1];
  const parts = reviews.slice(0, maxListedReviews).map((review) => ({
    lines: [
      ...(review.title ? [`Title: ${review.title}`] : []),
      `Action: ${review.operation} ${review.target ?? ""}`,
      `Proposed by ${review.proposer}, as ${review.id}.`,
      ...buildDetailLines(kind, review, recipient),
    ].map((line) => sanitizeLine(line)),
    action: "Open the review",
    link: buildReviewUrl(publicUrl, review.id),
  }));
  const unlistedCount = reviews.length - parts.length;
  if (unlistedCount > 0)
    parts.push({
      lines: [`And ${unlistedCount} more.`],
      action: "Open the inbox",
      link: `${publicUrl}/`,
    });

  const [firstReview, secondReview] = reviews as [Review, Review?];
  if (secondReview) return { subject: `${headline}: ${reviews.length} reviews`, parts };
  const { status, execution, title, id } = firstReview;
  const endStatus = execution.status === "none" ? status : execution.status;
  const subjectPrefix = kind === "finished" ? `${headline} (${endStatus})` : headline;
  return { subject: `${subjectPrefix}: ${sanitizeLine(title?.trim() || id, 120)}`, parts };
}
