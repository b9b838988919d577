import type { JobError } from "../domain/review/reason.ts";
import type { Json } from "../domain/values.ts";

export type { Json };

/** A claimed approval, as passed to a destination. */
export interface Operation {
  /** The same for every send, lookup and fence of this attempt. */
  operationId: string;
  reviewId: string;
  action: { operation: string; target: string; payload: Json };
  /** The parts of the target, if its operation has a `targetPattern`. */
  targetParts?: Record<string, string>;
  /** No effect of this operation is older than this. */
  claimedAt: string;
}

/** The result of a call. `evidence` is stored in the record, so it must contain no secret. */
export interface Observation<Result extends string> {
  result: Result;
  evidence?: Json;
  /** With `accepted`: identifies the job to `poll`, in at most 2,048 characters. */
  job?: string;
  /** Why a response about a job is `unknown`. Countersign sets it; a module does not. */
  jobError?: JobError;
  /** From `send` or `poll`, if the destination is overloaded: the delay that it asks for, or 0. */
  retryAfterMs?: number;
  /** With `unsent`: the destination is up and deferred only this action, so its breaker stays closed. */
  isDeferred?: boolean;
}

/**
 * - `applied`: the destination confirmed the effect.
 * - `incomplete`: the action has ended without completing, so some effects may remain.
 * - `accepted`: the destination will finish it later. It needs `job`.
 * - `unsent`: the request provably was not transmitted, and a retry may succeed.
 * - `refused`: the destination's contract guarantees no effect, and a retry would not help.
 * - `unknown`: anything else.
 */
export type SendResult = Observation<
  "applied" | "incomplete" | "accepted" | "unsent" | "refused" | "unknown"
>;

/** `incomplete`: the job has ended without success. After `running` or `unknown`, polling continues. */
export type PollResult = Observation<"applied" | "incomplete" | "running" | "unknown">;

/**
 * `applied` and `incomplete` require a response that identifies this operation. `absent` proves
 * nothing without a fence.
 */
export type LookupResult = Observation<"applied" | "incomplete" | "absent" | "unknown">;

/** `fenced`: if the operation has not applied by now, it never can. */
export type FenceResult = Observation<"fenced" | "unknown">;

/**
 * The receiver of approved actions. A method that throws, or does not return after `signal` aborts,
 * has the result `unknown`.
 */
export interface Destination {
  send(operation: Operation, signal: AbortSignal): Promise<SendResult>;
  /** Required if `send` can return `accepted`. Any worker may call it, and it must have no effect. */
  poll?(operation: Operation, job: string, signal: AbortSignal): Promise<PollResult>;
  lookup?(operation: Operation, signal: AbortSignal): Promise<LookupResult>;
  /** Used only together with `lookup`. */
  fence?(operation: Operation, signal: AbortSignal): Promise<FenceResult>;
  close?(): Promise<void>;
}

/**
 * The argument of a `module` destination's factory: the definition's options and resolved secrets.
 */
export interface ModuleSettings {
  options: Record<string, Json>;
  secrets: Record<string, string>;
}

/** The default export of a `module` destination's file. Each worker calls it once. */
export type OpenModule = (settings: ModuleSettings) => Destination | Promise<Destination>;
