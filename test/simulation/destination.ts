import assert from "node:assert/strict";
import { type Action, destinationLimits, parseDurationMs, type Run } from "./model/types.ts";

/** A request in flight, with the run for which the model allowed it. */
export interface Delivery {
  review: string;
  run: Run;
  operationId: string;
  action: Action;
  /** After this time, an undelivered request is dropped. */
  expiresAt: number;
  /** The action stops partway, which still uses the approval. */
  isIncomplete?: boolean;
  /** How long its job runs. Undefined if the destination has no jobs. */
  jobDurationMs?: number;
}

/** The remote end of every destination. It keeps its own effect log, and checks each effect. */
export class SimulatedDestination {
  /** Requests whose sender has timed out, and which may still arrive. */
  readonly heldRequests: Delivery[] = [];
  readonly effects = new Map<string, Delivery & { at: number }>();
  readonly fencedOperationIds = new Set<string>();
  /** Operations that the ledger reported as failed, based on the destination's response. */
  readonly failedOperationIds = new Set<string>();
  readonly #usedApprovals = new Set<string>();

  receiveRequest(delivery: Delivery, now: number) {
    const { review, run, operationId, action } = delivery;
    if (now > delivery.expiresAt) return "lost";
    const deduplicatesUntil =
      (this.effects.get(operationId)?.at ?? -Infinity) +
      parseDurationMs(destinationLimits.deduplicatesFor);
    if (run.destination.includes("deduplicating") && now <= deduplicatesUntil)
      return "deduplicated";
    if (this.fencedOperationIds.has(operationId)) return "fenced";

    const approval = `${review}/${run.round}`;
    assert.deepEqual(
      action,
      run.action,
      `Unapproved effect: ${approval} ran an action other than the approved one`,
    );
    assert(!this.#usedApprovals.has(approval), `Duplicate effect: ${approval} took effect twice`);
    assert(
      !this.failedOperationIds.has(operationId),
      `Wrong outcome: ${approval} took effect after it was shown as failed`,
    );
    this.#usedApprovals.add(approval);
    this.effects.set(operationId, { ...delivery, at: now });
    return "applied";
  }

  getResult(operationId: string, now: number) {
    const effect = this.effects.get(operationId);
    if (!effect) return "absent";
    if (now < effect.at + (effect.jobDurationMs ?? 0)) return "running";
    return effect.isIncomplete ? "incomplete" : "applied";
  }

  /** Asserts that a `status` derived from the destination's responses matches the effect log. */
  assertOutcome(review: string, operationId: string, status: string, now: number) {
    const result = this.getResult(operationId, now);
    const expectedResult = { succeeded: "applied", incomplete: "incomplete", failed: "absent" }[
      status
    ];
    assert(
      !expectedResult || result === expectedResult,
      `Wrong outcome: ${review} is reported as ${status}, but at the destination it is ${result}`,
    );
    if (status === "failed") this.failedOperationIds.add(operationId);
  }
}
