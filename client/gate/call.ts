import canonicalize from "canonicalize";
import type { CallReply } from "../../domain/api/call.ts";
import type { Action, Proposal } from "../../domain/api/requests.ts";
import type { Review } from "../../domain/api/review.ts";
import { formatDerivedId, formatFingerprint } from "../../domain/calls/fingerprint.ts";
import type { Json } from "../../domain/values.ts";
import { toJson } from "../transport.ts";

export type GateRequest = Omit<Proposal, "id" | "replyTo">;

/** One attempt to get an action approved and to run it. Every adapter builds one. */
export interface GateCall<Value> {
  request: GateRequest;
  /** The review's ID. Without one, the call joins the latest review with the same `identity`. */
  id?: string;
  /** What makes two calls the same one. By default, the whole action. */
  identity?: Json;
  /** Opens a new review if the latest is finished. An ID does so only if that review is the latest. */
  again?: boolean | string;
  /** Replaces the sentence that says how to ask again, for an adapter that names `again` differently. */
  againHint?: string;
  /**
   * Why this caller must not run an approved action. Its operation has been checked already. It is
   * not asked about a call that needs no review and is claimed, unedited, as it is opened.
   */
  objection(approved: Action, review: Review): string | undefined | Promise<string | undefined>;
  run(approved: Action, operationId: string): Promise<Value>;
  /** Asked when the outcome is unknown. `undefined` proves nothing. */
  lookup?(approved: Action, operationId: string): Promise<Value | undefined>;
  /** Whether results and error messages go into the record. By default they do. */
  record?: boolean;
  /** How many milliseconds to wait for others. By default, as long as it takes. */
  timeout?: number;
  onJoined?(review: CallReply["review"]): void;
  /** Sees each state that the call waits in, and ends the wait by returning true. */
  onWaiting?(review: Review): unknown;
  /** Ends the wait. An action that has started is not stopped. */
  signal?: AbortSignal;
  /** Says that the process has to end, so that a lost report is not retried for minutes. */
  shutdown?: AbortSignal;
}

/**
 * Thrown by an action that is certain it had no effect. Any other error leaves the outcome unknown.
 *
 * @example
 * if (response.status === 402) throw new NothingHappened("The card was declined.");
 */
export class NothingHappened extends Error {
  override readonly name = "NothingHappened";
}

/**
 * Thrown by an action that has ended without completing, so that some of its effects may remain.
 *
 * @example
 * if (!label) throw new IncompleteError("The order was refunded, but no return label was made.");
 */
export class IncompleteError extends Error {
  override readonly name = "IncompleteError";
}

export function toJsonValue(value: unknown): Json {
  return JSON.parse(toJson(value ?? null));
}

export function isJsonEqual(one: unknown, other: unknown): boolean {
  return canonicalize(one) === canonicalize(other);
}

/** A deterministic ID, which is the same in every process. */
export async function deriveId(operation: string, identity: unknown): Promise<string> {
  const text = new TextEncoder().encode(canonicalize(identity));
  const hash = new DataView(await crypto.subtle.digest("SHA-256", text));
  return formatDerivedId(operation, formatFingerprint(hash));
}
