import type {
  Execution,
  Packet,
  Review,
  ReviewPage,
  Status,
  Timeline,
} from "../../client/index.ts";
import { getDecisionVerb, listStandingDecisions } from "../../domain/presentation/deciders.ts";
import { formatDecisions, formatOverride, formatPreconditions } from "./decision-text.ts";
import {
  formatHeading,
  formatRow,
  formatTable,
  formatTimestamp,
  formatUserText,
} from "./layout.ts";
import { formatChanges, formatPacket } from "./packet-text.ts";
import { applyStyle, type Style, sanitizeLine } from "./terminal.ts";
import { formatUserJson } from "./view-text.ts";

const statusColors: Record<Status | Execution["status"], Style | undefined> = {
  pending: "yellow",
  stale: "yellow",
  approved: "green",
  rejected: "red",
  answered: undefined,
  expired: undefined,
  withdrawn: undefined,
  none: undefined,
  running: "cyan",
  succeeded: "green",
  failed: "red",
  incomplete: "red",
  unknown: "magenta",
};

/** Returns a prefix of `digest` that is long enough to identify one round of a review. */
export function abbreviateDigest(digest: string): string {
  return digest.slice("sha256:".length).slice(0, 12);
}

/** Formats the status summary that every mutation command prints. */
export function formatReviewStatus(review: Review): string[] {
  const { id, round, revision, digest, status, execution, explanation } = review;
  return [
    applyStyle(
      "bold",
      `${id} · round ${round} · revision ${revision} · digest ${abbreviateDigest(digest)}`,
    ),
    ...formatRow("decision", status, statusColors[status]),
    ...formatRow("execution", execution.status, statusColors[execution.status]),
    ...formatRow("summary", sanitizeLine(explanation.summary)),
    ...explanation.warnings.flatMap((warning) =>
      formatRow("warning", sanitizeLine(warning), "yellow"),
    ),
  ];
}

/** Formats the action, facts, decisions and outcome, without truncation. */
export function formatReview(
  review: Review,
  events: Timeline["events"],
  previousPacket?: Packet | null,
): string[] {
  const { via, labels, explanation } = review;
  return [
    ...formatReviewStatus(review),
    ...formatRow(
      "proposed",
      `${formatTimestamp(review.proposedAt)} by ${review.proposer}${via ? ` through ${via}` : ""}`,
    ),
    ...(review.round > 1
      ? formatRow(
          "reopened",
          `${formatTimestamp(review.openedAt)}: ${sanitizeLine(review.openedBecause)}`,
        )
      : []),
    ...formatRow("decide by", review.decideBy && formatTimestamp(review.decideBy)),
    ...formatRow("heading", review.display?.title && formatUserText(review.title)),
    ...formatRow("labels", Object.keys(labels).length > 0 ? formatUserJson(labels) : []),
    ...formatPacket(review.packet, review.display),
    ...(previousPacket && review.packet
      ? formatChanges(previousPacket, review.packet, review.display)
      : []),
    ...formatDecisions(review),
    ...formatOverride(review.override),
    ...formatPreconditions(explanation.preconditions),
    ...formatComments(events),
    ...formatOutcome(review.execution),
  ];
}

export function formatReviewList({ reviews, next }: ReviewPage): string[] {
  if (reviews.length === 0) return ["No reviews."];
  const formatMinute = (time: string | undefined): string => (time ? `${time.slice(0, 16)}Z` : "-");
  const rows = reviews.map((review) => {
    const decisions = listStandingDecisions(review);
    const deciders = decisions.map(({ principal, verdict }) =>
      verdict === "approve" ? principal : `${principal}(${getDecisionVerb({ verdict })})`,
    );
    const { missing } = review.override ?? review.explanation;
    return [
      review.id,
      review.override ? `${review.status} (overridden)` : review.status,
      review.execution.status,
      review.operation,
      formatMinute(review.proposedAt),
      formatMinute(decisions.at(-1)?.decidedAt),
      [...new Set(deciders)].join(",") || "-",
      review.flags.join(",") || "-",
      missing.map(({ roles }) => roles.join("/")).join(",") || "-",
      review.erased ? "(erased)" : sanitizeLine(review.title ?? review.target ?? ""),
    ];
  });
  const headers = "ID DECISION EXECUTION OPERATION PROPOSED DECIDED DECIDERS FLAGS MISSING TITLE";
  return [
    ...formatTable(headers.split(" "), rows),
    ...(next ? [`There are more: add --after ${next}`] : []),
  ];
}

function formatComments(events: Timeline["events"]): string[] {
  const comments = events.flatMap(({ at, event, content }) =>
    event.type === "commented" && typeof content === "string"
      ? formatRow("comment", [
          `${event.principal}, ${formatTimestamp(at)}`,
          ...formatUserText(content),
        ])
      : [],
  );
  return comments.length > 0 ? [...formatHeading("Comments"), ...comments] : [];
}

function formatOutcome(execution: Execution): string[] {
  const { status, claimedAt, claimant, why, sends } = execution;
  if (status === "none") return [];
  return [
    ...formatHeading("Outcome"),
    ...formatRow("execution", status, statusColors[status]),
    ...formatRow("why", why && sanitizeLine(why)),
    ...formatRow("operation ID", execution.operationId),
    ...formatRow(
      "claimed",
      claimedAt && `${formatTimestamp(claimedAt)}${claimant ? ` by ${claimant}` : ""}`,
    ),
    ...formatRow("sends", sends ? String(sends) : undefined),
    ...formatRow("settled by", execution.settledBy),
    ...formatRow("receipt", formatUserJson(execution.receipt)),
  ];
}
