import type { EventOfType } from "../review/events.ts";
import { createInitialState } from "../review/evolve.ts";
import type { CountedDecision, ReviewState } from "../review/state.ts";
import type { Evidence } from "./evidence.ts";

/** The state that the verifier accumulates while it replays a record's events. */
export interface Replay {
  readonly evidence: Evidence;
  readonly state: ReviewState;
  /** The current event's time in epoch milliseconds; `-Infinity` before the first event. */
  now: number;
  /** The same time as the record spells it, for error messages. */
  timestamp?: string;
  /** The proposal or revision whose round has not opened yet. */
  pendingRevision?: EventOfType<"proposed" | "revised">;
  /** The decisions that may be carried into the round that has just opened. */
  carriableApprovals: { decision: CountedDecision; rule: string }[];
  carriableRejections: CountedDecision[];
  readonly decisionIds: Set<string>;
  /** By operation ID: the first effect that the destination or the claimant reported. */
  readonly confirmedOutcomes: Map<string, "succeeded" | "incomplete">;
}

export function createReplay(evidence: Evidence): Replay {
  return {
    evidence,
    state: createInitialState(evidence.record.review),
    now: -Infinity,
    carriableApprovals: [],
    carriableRejections: [],
    decisionIds: new Set(),
    confirmedOutcomes: new Map(),
  };
}
