import type { Review } from "../api/review.ts";
import { hashJson } from "../digest.ts";
import { mayReadResults } from "../policy/access.ts";
import { getDecisionDeadline } from "../policy/deadlines.ts";
import { hasPermission, type Principal } from "../principal.ts";
import { ReviewChange } from "../review/change.ts";
import { applyReviewClock } from "../review/clock.ts";
import { refreshReview } from "../review/commands/refresh.ts";
import { listFlags } from "../review/flags.ts";
import type { ReviewInputs } from "../review/inputs.ts";
import {
  assemblePacket,
  type ContentReader,
  type Packet,
  type PacketOutline,
} from "../review/packet.ts";
import { listQuestions } from "../review/questions.ts";
import type { ReviewSnapshot } from "../review/snapshot.ts";
import { type CountedDecision, isOpen, type ReviewState } from "../review/state.ts";
import { formatIsoTime, getOwnValue, type Json } from "../values.ts";
import { buildAbilities } from "./abilities.ts";
import { listChoices } from "./choices.ts";
import { explainReview } from "./explanation.ts";
import { describeOverride } from "./override-view.ts";
import { formatReason, omitReviewId } from "./reasons.ts";
import { getReviewSummary, type ReviewSummary } from "./summary.ts";
import { formatDisplayTitle } from "./title.ts";

export function buildPacket(
  ledgerId: string,
  { id, proposer }: ReviewState,
  outline: PacketOutline,
  readContent: ContentReader,
  selections?: ReviewInputs["contents"],
): Packet | null {
  return assemblePacket(
    { ledger: ledgerId, review: id, proposer },
    outline,
    readContent,
    selections,
  );
}

type StoredReview = ReviewSnapshot & { seq: number };

/** The review as of now. Without `includesContent`, it has no packet, reasons or receipt. */
export function buildReviewView(
  stored: StoredReview,
  viewer: Principal,
  loadedInputs: ReviewInputs,
  includesContent: boolean,
): Review {
  const inputs = applyReviewClock(stored, loadedInputs);
  const snapshot = new ReviewChange(stored, inputs);
  refreshReview(snapshot, { isRead: true });
  const summary = redactSummary(getReviewSummary(snapshot, inputs), snapshot.state, viewer);
  const view = describeReview(snapshot.state, stored.seq, summary, viewer, inputs, includesContent);
  view.execution.hasNoWorkflow = stored.schedule.hasNoWorkflow;
  return {
    ...view,
    updatedAt: stored.state.updatedAt,
    you: buildAbilities(snapshot, viewer, inputs),
    choices: listChoices(snapshot.state.round, inputs.configuration),
  };
}

/** A round that has been replaced, for a viewer who may not read the later ones. */
export function buildPastRoundView(
  { state, seq }: StoredReview,
  viewer: Principal,
  inputs: ReviewInputs,
  includesContent: boolean,
): Review {
  const status = isOpen(state) ? "stale" : state.status;
  const summary: ReviewSummary = { status, missing: [], reason: { code: "summary-past-round" } };
  return {
    ...describeReview(state, seq, summary, viewer, inputs, includesContent),
    updatedAt: state.updatedAt,
    you: { seats: [], may: [] },
  };
}

/** The holder of an identical action has the same operation; that of a target may have any. */
function redactSummary(
  summary: ReviewSummary,
  { round }: ReviewState,
  viewer: Principal,
): ReviewSummary {
  const { reason } = summary;
  if (!("waitingFor" in reason) || reason.waitingFor.code !== "awaits-hold") return summary;
  const operation = reason.waitingFor.resource === "action" ? round.operation : "*";
  if (hasPermission(viewer, "operates", operation) || hasPermission(viewer, "reads", operation))
    return summary;
  return { ...summary, reason: { ...reason, waitingFor: omitReviewId(reason.waitingFor) } };
}

function describeReview(
  state: ReviewState,
  seq: number,
  summary: ReviewSummary,
  viewer: Principal,
  inputs: ReviewInputs,
  includesContent: boolean,
): Omit<Review, "updatedAt" | "you"> {
  const { round, attempt, heading } = state;
  const readContent = (digest?: string): Json | undefined =>
    digest && includesContent ? inputs.contents.get(digest) : undefined;
  const readReason = ({ content }: CountedDecision): string | undefined =>
    (readContent(content) as { reason?: string } | undefined)?.reason;

  const waitingFor = "waitingFor" in summary.reason ? summary.reason.waitingFor : undefined;
  const showsReceipt = attempt?.settledBy || mayReadResults(state, viewer, inputs.configuration);
  const packet = buildPacket(inputs.ledgerId, state, round, readContent, inputs.contents);
  const display = getOwnValue(inputs.configuration.operations, round.operation)?.display;
  const deadline = state.status === "pending" ? getDecisionDeadline(round) : Infinity;
  return {
    id: state.id,
    version: `${seq}-${hashJson(summary.reason).slice(-8)}`,
    revision: round.revision,
    round: round.round,
    digest: round.digest,
    status: summary.status,
    execution: {
      status: attempt?.status ?? "none",
      operationId: attempt?.operationId,
      waitingFor: waitingFor && formatReason(waitingFor),
      nextSendAt: waitingFor && "until" in waitingFor ? waitingFor.until : undefined,
      claimable: summary.claimable || undefined,
      needsOperator: summary.needsOperator || undefined,
      round: attempt?.round,
      claimedAt: attempt?.claimedAt,
      claimant: attempt?.claimant,
      sends: attempt?.sends,
      acceptedAt: attempt?.acceptedAt,
      why: attempt?.why && formatReason(attempt.why),
      settledBy: attempt?.settledBy,
      receipt: showsReceipt ? readContent(attempt?.receipt) : undefined,
    },
    operation: round.operation,
    target: heading?.target,
    // The stored heading has the title under the `display` that its revision was made with.
    title: packet
      ? (formatDisplayTitle(display, packet.action) ?? packet.action.title)
      : heading?.title,
    labels: heading?.labels ?? {},
    proposer: state.proposer,
    via: state.via,
    author: round.author,
    proposedAt: state.proposedAt,
    openedAt: round.openedAt,
    openedBecause: formatReason(round.why),
    openedCause: round.why,
    awaitsAnswer: round.destination.type === "caller" || Boolean(state.replyTo) || undefined,
    decideBy: deadline < Infinity ? formatIsoTime(deadline) : undefined,
    erased: state.erased,
    flags: listFlags(state),
    questions: summary.status === "pending" ? listQuestions(state) : [],
    override: describeOverride(state, readReason),
    explanation: explainReview(state, summary, inputs, readReason),
    display: packet ? display : undefined,
    packet,
  };
}
