import type { Decision } from "../domain/api/requests.ts";
import type { Status } from "../domain/api/review.ts";
import type { OperatorNeed } from "../domain/execution/operator-need.ts";
import type { ExecutionStatus } from "../domain/review/packet.ts";

export const taskQueue = "countersign";
export const reviewWorkflowType = "reviewWorkflow";
export const reviewIdPrefix = "review/";

export const nexusNames = { service: "countersign", operation: "review" } as const;

export const signalNames = {
  decision: "decision",
  contextChanged: "contextChanged",
  /** Anything else that the ledger has recorded: a proposal, a revision, a withdrawal, a report. */
  updated: "updated",
  /** Sent by a review to the workflow that its proposal named in `replyTo`. */
  result: "countersignResult",
} as const;

export const updateNames = { decide: "decide" } as const;

/** The result of the Update `decide`. */
export interface DecideResult {
  counted: boolean;
  /** The problem code, if the decision was refused. */
  code?: string;
  why?: string;
}

export const unknownReviewFailureType = "UnknownReview";

/** Says in Temporal UI why a run began. */
export interface RunInput {
  /** `new-round`, `history-limit` or `record-failed`; or the cause or name of the starting message. */
  cause: string;
  why?: string;
  /**
   * The round of the starting signal's progress hint. On replay the SDK merges a workflow task that
   * made no command into a following Update's, so the first progress may be of a later round.
   */
  round?: number;
  /** Those that the previous run could not record. */
  signedDecisions?: string[];
}

/** What the server signals for a request that it has committed. The workflow reads only the hints. */
export type SignalPayload = (
  | (Pick<Decision, "id" | "digest" | "role" | "verdict"> & Omit<DecideResult, "why">)
  | { cause: string }
) & {
  principal?: string;
  via?: string;
  /** The publish hint: set when nothing blocks the send, to its timeout in milliseconds. */
  publishWithin?: number;
  /** The progress hint: set when the review goes on waiting, to what `record` would return. */
  progress?: Progress;
};

/** A longer JWS is dropped without being parsed. */
export const maxSignatureLength = 32_768;
/** A signal's arguments beyond this count are dropped without being decoded. */
export const maxSignalArguments = 100;

export const searchAttributeTypes = {
  CountersignStatus: "KEYWORD",
  CountersignExecution: "KEYWORD",
  CountersignOperation: "KEYWORD",
  CountersignNeedsOperator: "KEYWORD",
  CountersignAwaiting: "KEYWORD_LIST",
  CountersignContexts: "KEYWORD_LIST",
} as const;
export type AttributeName = keyof typeof searchAttributeTypes;

/** `at` is the ledger's time at which it fires, for display. */
export type Timer = { ms: number; reason: string; at?: string };

/** `limit` is the activity's timeout in milliseconds. The keys are stored in workflow histories. */
export type NextStep =
  | { step: "wait"; timer?: Timer }
  | { step: "publish" | "poll" | "reconcile"; limit: number }
  | { step: "reopen" | "reply" | "done" };

export interface ProgressDecision {
  principal: string;
  via?: string;
  delegator?: string;
  role: string;
  verdict: Decision["verdict"] | "override";
  round: number;
  at: string;
  counted: boolean;
  /** The reason code, if it does not count. */
  code?: string;
}

/**
 * The workflow's view of its review: IDs, context keys, codes and statuses, and no erasable content.
 * A history of release 0.1.0 lacks most optional keys.
 */
export interface Progress {
  id: string;
  round: number;
  revision: number;
  digest: string;
  status: Status;
  execution: ExecutionStatus;
  operationId?: string;
  operation: string;
  awaiting: string[];
  contexts: string[];
  summary: string;
  need?: { kind: OperatorNeed["kind"]; why?: string };
  /** The awaited roles that no principal holds. */
  unheldRoles?: string[];
  proposer?: string;
  openedBecause?: string;
  decisions?: ProgressDecision[];
  /** When the ledger was read. */
  asOf?: string;
  link?: string;
  /** The search attributes that the namespace lacks. It is in the history, so that replay agrees. */
  unusableAttributes?: AttributeName[];
  next: NextStep;
}

/** The worker's functions that a workflow calls without an entry in its history. */
export type WorkflowSinks = { ledger: { verifyProgress(progress: Progress): void } };

/** `receipts` has the result of each signed decision, at the same index. */
export type RecordResult = Progress & { receipts?: DecideResult[] };
