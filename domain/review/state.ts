import { z } from "zod";
import { RoutingRecord } from "../policy/routing-record.ts";
import { StoredPolicy } from "../policy/stored-policy.ts";
import { Assignment } from "../policy/stored-reviewers.ts";
import { Problem } from "../problem.ts";
import { StoredDigest, StoredId, StoredTime } from "../stored-values.ts";
import { CarryRule, RecordedDecision } from "./events.ts";
import { ExecutionStatus, PacketOutline, StoredLabels } from "./packet.ts";
import {
  allowStoredText,
  InvalidationReason,
  OutcomeReason,
  RecordedStatus,
  RoundReason,
  StalenessReason,
} from "./reason.ts";

type ReadonlyFields<T> = T extends (infer Item)[]
  ? ReadonlyFields<Item>[]
  : { readonly [Key in keyof T]: ReadonlyFields<T[Key]> };

const CountedDecision = RecordedDecision.extend({
  carried: CarryRule.optional(),
  override: z.literal(true).optional(),
});
export type CountedDecision = z.infer<typeof CountedDecision>;

const LoggedDecision = CountedDecision.pick({
  principal: true,
  verdict: true,
  round: true,
  decidedAt: true,
  override: true,
});
export type LoggedDecision = z.infer<typeof LoggedDecision>;

const Round = PacketOutline.extend({
  // From content, like `routing.budgets`, so an erasure removes it.
  ...Assignment.shape,
  digest: StoredDigest,
  openedAt: StoredTime,
  why: allowStoredText(RoundReason),
  routingFingerprint: StoredDigest.optional(),
  knownDuplicate: StoredDigest.optional(),
  routing: RoutingRecord.optional(),
  editors: z.array(StoredId).optional(),
  /** The number of consecutive rounds that changed facts ended within a minute. */
  rapidReopenCount: z.int().optional(),
  decisions: z.array(CountedDecision),
  /** The principals who have asked a question since the proposer last commented. */
  openAskers: z.array(StoredId).optional(),
  /** The verdicts that the reviewers whom an override skipped gave afterwards. */
  followUps: z.array(RecordedDecision).optional(),
  unfillableRoles: z.array(StoredId).optional(),
  /** The indexes of the stages that have escalated. */
  escalated: z.array(z.int()),
  /** The number of operation IDs claimed in this round. */
  attempts: z.int(),
});
export type Round = ReadonlyFields<z.infer<typeof Round>>;

/** One claimed operation. */
const Attempt = z.object({
  operationId: z.string(),
  round: z.int(),
  configuration: StoredDigest,
  destination: StoredId,
  claimedAt: StoredTime,
  claimant: StoredId.optional(),
  /** The keys of the holds that it reserves while unsettled. The action's key is first. */
  holds: z.array(StoredDigest).optional(),
  /** The flags that its round had at the claim, if any. They outlast the round. */
  flags: z.array(z.string()).optional(),
  status: ExecutionStatus.exclude(["none"]),
  why: allowStoredText(OutcomeReason).optional(),
  settledBy: StoredId.optional(),
  receipt: StoredDigest.optional(),
  sends: z.int(),
  lastSendAt: StoredTime.optional(),
  /** The IDs of the sends that may have taken effect. */
  openSends: z.array(z.string()),
  refused: z.boolean().optional(),
  /** When the destination accepted the action as a job. No send follows that. */
  acceptedAt: StoredTime.optional(),
  changeNoted: allowStoredText(StalenessReason).optional(),
});
export type MutableAttempt = z.infer<typeof Attempt>;
export type Attempt = ReadonlyFields<MutableAttempt>;

/** The fold of a review's events through `evolve`. It holds no content but the heading. */
export const ReviewState = z.object({
  id: StoredId,
  proposer: StoredId,
  via: StoredId.optional(),
  proposedAt: StoredTime,
  replyTo: z.string().optional(),
  updatedAt: StoredTime,
  status: RecordedStatus,
  round: Round,
  /** The latest decisions that never counted, or no longer do. */
  invalidatedDecisions: z.array(
    CountedDecision.extend({ why: allowStoredText(InvalidationReason) }),
  ),
  attempt: Attempt.optional(),
  earlier: z.array(Attempt),
  erased: z.boolean().optional(),
  /** Everyone whose decision counted in any round. */
  deciders: z
    .array(
      z.object({ principal: StoredId, role: StoredId, isAssignee: z.literal(true).optional() }),
    )
    .optional(),
  /** Every approval, rejection and answer that counted in any round, for `decidedBy`, `since` and `until`. */
  decisionLog: z.array(LoggedDecision).optional(),
  /** Set while the round is unreviewed: the policy of the last round that was not. */
  reviewedPolicy: StoredPolicy.optional(),
  // The rest derives from drafts, so an erasure removes it.
  rejectedActionKeys: z.array(StoredDigest).optional(),
  heading: z
    .object({ title: z.string().optional(), target: z.string(), labels: StoredLabels })
    .optional(),
  holdKeys: z.object({ action: StoredDigest, target: StoredDigest }).optional(),
});
/** For `evolve` only. */
export type MutableReviewState = z.infer<typeof ReviewState>;
export type ReviewState = ReadonlyFields<MutableReviewState>;

/** Whether the round accepts decisions and reopens when its inputs change. */
export function isOpen({ status, attempt }: ReviewState): boolean {
  return !attempt && (status === "pending" || status === "approved");
}

/** Whether not even a revision can reopen the review. */
export function isFinal(status: RecordedStatus): boolean {
  return status === "answered" || status === "withdrawn";
}

export function isUnsettled(attempt: Attempt | undefined): boolean {
  return attempt?.status === "running" || attempt?.status === "unknown";
}

/** Whether the action is known to have run, in whole or in part, so that it must not run again. */
export function hasTakenEffect(attempt: Pick<Attempt, "status"> | undefined): boolean {
  return attempt?.status === "succeeded" || attempt?.status === "incomplete";
}

/** Whether the action is claimed, and every send so far provably had no effect. */
export function awaitsResend({ attempt }: ReviewState): boolean {
  return (
    attempt?.status === "running" &&
    attempt.sends > 0 &&
    attempt.openSends.length === 0 &&
    !attempt.acceptedAt
  );
}

/** Whether the review can still change without a request from a principal. */
export function isLive(state: ReviewState): boolean {
  return isOpen(state) || isUnsettled(state.attempt);
}

export function getLastReviewedPolicy(state: ReviewState): StoredPolicy | undefined {
  return state.round.policy.rule === "none" ? state.reviewedPolicy : state.round.policy;
}

/** Why this review's own history keeps the action `actionKey` from running unreviewed, if it does. */
export function findReviewedCause(
  { holdKeys, round, rejectedActionKeys }: ReviewState,
  actionKey: string,
): "waited" | "rejected" | undefined {
  if (holdKeys?.action === actionKey && round.policy.rule !== "none") return "waited";
  return rejectedActionKeys?.includes(actionKey) ? "rejected" : undefined;
}

export function listAttempts({ earlier, attempt }: ReviewState): Attempt[] {
  return attempt ? [...earlier, attempt] : earlier;
}

export function findAttempt(state: ReviewState, operationId: string): Attempt | undefined {
  return listAttempts(state).findLast((attempt) => attempt.operationId === operationId);
}

/** The attempt with `operationId`; without one, the current attempt. */
export function requireAttempt(state: ReviewState, operationId?: string): Attempt {
  const attempt = operationId === undefined ? state.attempt : findAttempt(state, operationId);
  if (attempt) return attempt;
  throw new Problem(
    "conflict",
    `Review ${state.id} has claimed no operation ${operationId ?? "yet"}.`,
  );
}
