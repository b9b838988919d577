import { z } from "zod";
import { RouteFailure } from "../policy/routing-record.ts";
import type { ProblemCode } from "../problem.ts";
import { StoredContextKey, StoredDuration, StoredId } from "../stored-values.ts";

// Rules state a reason as a code and values. Only `formatReason` turns one into text.

function defineReason<Code extends string, Shape extends z.ZodRawShape>(
  code: Code,
  shape: Shape,
): z.ZodObject<{ code: z.ZodLiteral<Code> } & Shape> {
  return z.object({ code: z.literal(code), ...shape });
}

/** Release 0.1.0 stored text in place of a code, and hashed events cannot be rewritten. */
export function allowStoredText<T extends z.ZodType>(schema: T): z.ZodUnion<[T, z.ZodString]> {
  return z.union([schema, z.string()]);
}

export const RecordedStatus = z.enum([
  "pending",
  "approved",
  "rejected",
  "answered",
  "expired",
  "withdrawn",
]);
export type RecordedStatus = z.infer<typeof RecordedStatus>;

/** Why the routes refuse an action. */
const RouteRefusal = z.discriminatedUnion("code", [
  defineReason("route-denied", {
    route: z.int(),
    message: z.string(),
    /** Set if a route could not be evaluated, so that this one may apply. */
    failure: RouteFailure.optional(),
    field: z.string().optional(),
  }),
  defineReason("route-undecided", { failure: RouteFailure, policies: z.array(StoredId) }),
]);
export type RouteRefusal = z.infer<typeof RouteRefusal>;

const InputChange = z.discriminatedUnion("code", [
  ...RouteRefusal.options,
  defineReason("context-deleted", { key: StoredContextKey }),
  defineReason("context-missing", { key: StoredContextKey }),
  defineReason("facts-changed", { keys: z.array(StoredContextKey) }),
  defineReason("duplicate-succeeded", {}),
  defineReason("duplicate-incomplete", {}),
  defineReason("policy-changed", {}),
  defineReason("reviewers-changed", {}),
  defineReason("rejection-not-carriable", { principal: StoredId, role: StoredId }),
  defineReason("destination-changed", {}),
  defineReason("requirements-changed", {}),
  defineReason("terms-changed", {}),
  defineReason("action-refused", { operation: StoredId }),
]);
export type InputChange = z.infer<typeof InputChange>;

/** Why a round is stale. */
export const StalenessReason = z.discriminatedUnion("code", [
  ...InputChange.options,
  defineReason("record-full", { cause: InputChange }),
  defineReason("reopening-forbidden", {
    cause: InputChange,
    proposer: StoredId,
    operation: StoredId,
  }),
]);
export type StalenessReason = z.infer<typeof StalenessReason>;

/** Why a round opened. */
export const RoundReason = z.discriminatedUnion("code", [
  ...StalenessReason.options,
  defineReason("proposed", {}),
  defineReason("revised", { principal: StoredId, revision: z.int() }),
]);
export type RoundReason = z.infer<typeof RoundReason>;

/** Why a decision does not count. */
export const InvalidationReason = z.discriminatedUnion("code", [
  defineReason("lapsed", { approvalLasts: StoredDuration }),
  defineReason("role-revoked", { principal: StoredId, role: StoredId }),
  defineReason("relay-revoked", { via: StoredId, principal: StoredId }),
  defineReason("delegation-revoked", { delegator: StoredId, delegate: StoredId }),
  defineReason("excluded", { principal: StoredId }),
  defineReason("override-rejected", { principal: StoredId }),
  defineReason("retracted", { principal: StoredId }),
  defineReason("round-replaced", { cause: allowStoredText(RoundReason) }),
  defineReason("after-new-round", { round: z.int(), cause: allowStoredText(RoundReason) }),
  defineReason("after-claim", {}),
  defineReason("after-expiry", {}),
  defineReason("after-close", { status: RecordedStatus }),
  defineReason("after-change", { cause: StalenessReason }),
  defineReason("automated-not-allowed", { role: StoredId }),
]);
export type InvalidationReason = z.infer<typeof InvalidationReason>;

/** Why the approval does not permit the action to run. */
const BlockerReason = z.discriminatedUnion("code", [
  defineReason("already-succeeded", {}),
  defineReason("window-ended", {}),
  defineReason("review-closed", { status: RecordedStatus }),
  defineReason("round-stale", { round: z.int(), cause: StalenessReason }),
  defineReason("approval-lapsed", {}),
  defineReason("approvals-missing", { round: z.int() }),
  defineReason("proposer-forbidden", { proposer: StoredId, operation: StoredId }),
  defineReason("relay-forbidden", { via: StoredId, proposer: StoredId }),
]);
export type BlockerReason = z.infer<typeof BlockerReason>;

const reporter = z.enum(["destination", "claimant"]);

/** Why a response about a job cannot be used. */
export const JobError = z.enum([
  "unreachable",
  "http-status",
  "redirect",
  "oversized",
  "malformed",
  "missing-url",
  "other-origin",
]);
export type JobError = z.infer<typeof JobError>;

/** The evidence for an execution status. */
export const OutcomeReason = z.discriminatedUnion("code", [
  defineReason("confirmed", { reporter }),
  defineReason("refused", { reporter }),
  defineReason("inconclusive", { reporter }),
  defineReason("reported-incomplete", { reporter }),
  defineReason("job-accepted", {}),
  defineReason("job-succeeded", {}),
  defineReason("job-failed", {}),
  defineReason("job-unusable", { error: JobError }),
  defineReason("job-overdue", { deadline: StoredDuration, error: JobError.optional() }),
  defineReason("found-by-lookup", {}),
  defineReason("fenced", {}),
  defineReason("unreachable", { sendCount: z.int() }),
  defineReason("unsent", {}),
  defineReason("lease-expired", {}),
  defineReason("send-timed-out", {}),
  defineReason("ledger-restored", {}),
  defineReason("blocked-before-send", { cause: BlockerReason }),
  defineReason("settled", { principal: StoredId }),
  defineReason("superseded", { round: z.int() }),
]);
export type OutcomeReason = z.infer<typeof OutcomeReason>;

// The remaining reasons are derived on each read and never stored, so they need no schema.

/** Why a role holder may not give a verdict. */
export type IneligibilityReason =
  | { code: "nothing-to-retract"; principal: string; role: string }
  | { code: "stage-not-started"; role: string }
  | { code: "already-rejected"; principal: string }
  | { code: "own-proposal"; principal: string }
  | { code: "own-edit"; principal: string }
  | { code: "answer-not-decisive" }
  | { code: "already-represented"; delegator: string }
  | { code: "reviewers-unresolved"; expression: string; cause: string }
  | { code: "seats-unfillable"; roles: string[] }
  | { code: "already-seated"; principal: string; role: string }
  | { code: "stale-not-approvable" };

/** What an approved action is waiting for. */
export type WaitReason =
  | { code: "awaits-restore-check" }
  | { code: "awaits-resume"; principal: string }
  | { code: "awaits-version"; key: string }
  | {
      code: "awaits-precondition";
      key: string;
      expression: string;
      message?: string;
      error?: string;
    }
  | { code: "awaits-start-time"; notBefore: string }
  | { code: "awaits-source"; key: string; error: string }
  | { code: "awaits-hold"; review?: string; resource: "action" | "target" }
  | { code: "awaits-permission"; cause: BlockerReason }
  | { code: "awaits-claim" | "awaits-report" | "awaits-report-or-operator"; principal: string }
  | { code: "awaits-worker" | "awaits-response" | "awaits-turn" | "awaits-slot" }
  | { code: "awaits-connection" | "awaits-breaker" | "awaits-rate-limit"; until?: string }
  | { code: "awaits-job"; error?: JobError }
  | { code: "awaits-operator-or-reconciliation" }
  | { code: "awaits-operator" | "awaits-reconciliation" };

type StoredOutcomeReason = OutcomeReason | string | undefined;

/** A review's status in one sentence. */
export type SummaryReason =
  | { code: "summary-pending"; missing: { roles: string[]; count: number }[] }
  | { code: "summary-fresh-approval"; author: string }
  | { code: "summary-stale"; cause: StalenessReason; isBlocked: boolean }
  | { code: "summary-approved" | "summary-running"; waitingFor: WaitReason }
  | {
      code: "summary-rejected" | "summary-answered";
      by: { principal: string; role: string }[];
      isFinal: boolean;
    }
  | { code: "summary-unstable"; fields: { key: string; pointer: string }[] }
  | { code: "summary-withdrawn" | "summary-past-round" }
  | { code: "summary-expired"; decideWithin?: string; isFinal: boolean }
  | {
      code: "summary-succeeded" | "summary-incomplete";
      cause: StoredOutcomeReason;
      earlierRound?: number;
    }
  | { code: "summary-failed"; cause: StoredOutcomeReason }
  | { code: "summary-unknown"; cause: StoredOutcomeReason; waitingFor: WaitReason };

/** Another review of the same action. `review` is set only for a viewer who may read it. */
export type IdenticalActionReason = { review?: string } & (
  | { code: "identical-rejected" | "identical-open" }
  | { code: "identical-executed"; at: string; isConfirmed: boolean }
  | { code: "identical-incomplete"; at: string }
);

export type Reason =
  | IdenticalActionReason
  | { code: "no-caller"; principal: string }
  | RoundReason
  | InvalidationReason
  | BlockerReason
  | OutcomeReason
  | IneligibilityReason
  | WaitReason
  | (SummaryReason & { override?: { principal: string } });

/** A `Problem` as a value. A string is the error message. */
export interface Refusal {
  code: ProblemCode;
  reason: Reason | string;
}
