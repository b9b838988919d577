import type * as requests from "../../api/requests.ts";
import type { SendingDefinition } from "../../config/destinations.ts";
import type { PublicKey } from "../../principal.ts";
import type { Json } from "../../values.ts";
import type { ObservationResult, ObservationSource } from "../events.ts";
import type { InvalidationReason, JobError, Refusal } from "../reason.ts";

/** The JWS of a signaled decision, already verified against `key`. */
export type Signature = { jws: string; keyId: string; key: PublicKey };

export interface Observation {
  source: ObservationSource;
  result: ObservationResult;
  sendId?: string;
  evidence?: Json;
  /** With `accepted`: the reference by which the job is polled. */
  job?: string;
  jobError?: JobError;
  /** Set if the destination is overloaded, to the delay that it asks for, or 0. */
  retryAfterMs?: number;
  /** With `unsent`: the destination is up, and deferred only this action. */
  isDeferred?: boolean;
}

/** A command from a principal. `type` and `body.id` form its stored idempotency key. */
export type RequestCommand = { sender: string } & (
  | { type: "propose"; body: requests.Proposal }
  // `approvingRole` is set if the sender approves the result in the same transaction.
  | { type: "revise"; body: requests.Revision; approvingRole?: string }
  | { type: "decide"; body: requests.Decision; signature?: Signature; slackUserId?: string }
  | { type: "override"; body: requests.Override }
  | { type: "comment"; body: requests.Comment }
  // `defersWorkflow` is set if the review was proposed in the same transaction.
  | { type: "claim"; body: requests.Claim; defersWorkflow?: boolean }
  | { type: "heartbeat"; body: requests.Heartbeat }
  | { type: "report"; body: requests.Outcome }
  | { type: "settle"; body: requests.Settlement }
  | { type: "withdraw" | "retry" | "reconcile-now" | "erase"; body: requests.Instruction }
);

/** A command from the review's workflow, its queue or a restore. Each is idempotent without a key. */
export type WorkflowCommand =
  | { type: "advance" | "start-poll" | "start-reconciliation" | "restored" | "reply-failed" }
  | { type: "requeue"; skipsBackoff?: boolean }
  | { type: "start-send"; sendId: string }
  | { type: "finish-send"; operationId: string; observation: Observation }
  | { type: "finish-poll"; operationId: string; observation?: Observation }
  | { type: "finish-reconciliation"; operationId: string; observations: Observation[] }
  /** Without `result`, the current result is signaled again. */
  | { type: "replied"; result?: string };

export type Command = RequestCommand | WorkflowCommand;

/** What an activity needs to call the destination about a claimed operation. */
export interface SendPlan {
  destination: SendingDefinition;
  operation: {
    operationId: string;
    reviewId: string;
    action: requests.Action;
    targetParts?: Record<string, string>;
    claimedAt: string;
  };
  /** The deadline of the send. */
  endsAt: number;
  /** `fenceAfter` has elapsed since the last send, and no other send will follow. */
  mayFence: boolean;
  /** For a poll: the job's reference, and whether its deadline has passed. */
  job?: string;
  isOverdue?: boolean;
}

export interface CommandResult {
  /** The command is refused, but its events and this result are still committed. */
  refusal?: Refusal;
  notCounted?: InvalidationReason | string;
  /** For a revision with `approvingRole`: the digest to approve. */
  digest?: string;
  lease?: requests.Lease;
  sendPlan?: SendPlan;
  /**
   * The command is undecided until the sources of these contexts are read. Sources are read only
   * for a command that has passed its checks, and never inside a transaction.
   */
  contextsToPull?: { key: string; fields?: string[] }[];
}

export function getOnBehalfOf(command: Command): string | undefined {
  return "body" in command && "onBehalfOf" in command.body ? command.body.onBehalfOf : undefined;
}
