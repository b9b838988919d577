import { proxySinks, workflowInfo } from "@temporalio/workflow";
import { type Progress, reviewIdPrefix, type WorkflowSinks } from "./messages.ts";
import type { SignalBuffer } from "./signal-buffer.ts";
import { listChangedAttributes } from "./visibility.ts";

const maxHintLength = 16_384;
/** Ten years. Temporal refuses some longer timers. */
const maxTimerMs = 315_360_000_000;

/**
 * Empties `buffer` and returns its progress hint, if that may replace a `record` activity. Anyone can
 * forge a hint, so it can only make a pending round go on waiting. The worker compares it with the
 * ledger before this workflow task completes, and a difference makes the sweep signal.
 */
export function acceptProgressHint(buffer: SignalBuffer, current?: Progress): Progress | undefined {
  const hint = buffer.peekProgressHint();
  if (!isWaitingProgress(hint)) return undefined;
  if (current && (current.status !== "pending" || current.round !== hint.round)) return undefined;
  const { workflowId, typedSearchAttributes } = workflowInfo();
  // These follow the workers' settings, so only a run's first hint gives them.
  const { link, unusableAttributes } = current ?? { link: hint.link };
  const progress = { ...hint, link, unusableAttributes };
  // An attribute that the run already has is registered, so an upsert of it cannot stall the run.
  const hasAttributes = listChangedAttributes(progress).every(
    ({ key }) => typedSearchAttributes.get(key) !== undefined,
  );
  if (!hasAttributes || workflowId !== reviewIdPrefix + hint.id) return undefined;
  buffer.drain();
  proxySinks<WorkflowSinks>().ledger.verifyProgress(progress);
  return progress;
}

/**
 * Checks each value that the workflow formats, indexes or waits on. All others must be scalars:
 * a deeply nested one cannot be copied to the sink, and the workflow task would never end.
 */
function isWaitingProgress(value: unknown): value is Progress {
  const { next, awaiting, contexts, unheldRoles = [], decisions = [], ...hint } = Object(value);
  const { timer = { ms: 1 }, ...step } = Object(next);
  const { ms, reason, at } = Object(timer);
  const { link = "" } = hint;
  const texts = [hint.id, hint.summary, hint.proposer, hint.openedBecause, link, reason, at];
  return (
    Array.isArray(decisions) &&
    [hint, step, timer, ...decisions].every(isFlatRecord) &&
    step.step === "wait" &&
    (hint.status === "pending" || hint.status === "approved") &&
    hint.execution === "none" &&
    hint.need === undefined &&
    hint.operationId === undefined &&
    [hint.round, hint.revision, ms].every(Number.isInteger) &&
    ms > 0 &&
    ms <= maxTimerMs &&
    texts.every((text) => text === undefined || typeof text === "string") &&
    [[hint.operation], awaiting, contexts, unheldRoles].every(isKeywordList) &&
    // The worker does not compare `asOf`, so no other text may pass for it.
    /^[\d-]{10}T[\d:.]{12}Z$/.test(hint.asOf) &&
    /^(https?:[^\s()<>]+)?$/.test(link) &&
    JSON.stringify(value).length <= maxHintLength
  );
}

function isKeywordList(value: unknown): boolean {
  return (
    Array.isArray(value) &&
    value.every((item) => typeof item === "string" && /^[^\p{Cc}\p{Cs}]{1,255}$/u.test(item))
  );
}

function isFlatRecord(value: unknown): boolean {
  return Boolean(value) && Object.values(Object(value)).every((item) => typeof item !== "object");
}
