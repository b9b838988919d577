import type { SendingDefinition } from "../config/destinations.ts";
import { hashJson } from "../digest.ts";
import { getDestinationFingerprint } from "../policy/fingerprint.ts";
import type { ReviewChange } from "../review/change.ts";
import { getClaimedDestination, type ReviewInputs } from "../review/inputs.ts";
import type { Attempt } from "../review/state.ts";
import { getOwnValue } from "../values.ts";
import { getAttemptSchedule } from "./schedule.ts";

/**
 * The claimed destination, with the current `lookup`, `fence` and `job` if the current definition
 * has the same fingerprint. Otherwise they describe a service that never received the action.
 */
export function getCorrectedDestination(attempt: Attempt, inputs: ReviewInputs): SendingDefinition {
  const claimed = getClaimedDestination(attempt, inputs) as SendingDefinition;
  const current = getOwnValue(inputs.configuration.destinations, attempt.destination);
  if (!current || current === claimed) return claimed;
  if (getDestinationFingerprint(current) !== getDestinationFingerprint(claimed)) return claimed;
  if (claimed.type === "module" && current.type === "module")
    return { ...claimed, job: current.job };
  if (claimed.type !== "http" || current.type !== "http") return claimed;
  const { lookup = claimed.lookup, job = claimed.job, fence, fenceAfter } = current;
  return { ...claimed, lookup, fence, fenceAfter, job };
}

/** Whether a lookup, a poll or a deduplicated resend could resolve the attempt. A module may have any. */
export function supportsReconciliation(attempt: Attempt, inputs: ReviewInputs): boolean {
  if (attempt.claimant) return false;
  const destination = getCorrectedDestination(attempt, inputs);
  if (destination.type !== "http") return destination.type !== "smtp";
  return Boolean(destination.lookup || destination.deduplicatesFor || attempt.acceptedAt);
}

/** Skips the backoff of an unknown outcome once its `lookup`, `fence` or `job` has been corrected. */
export function applyDestinationCorrection(change: ReviewChange, attempt: Attempt): void {
  if (attempt.status !== "unknown" || attempt.claimant) return;
  const { schedule, inputs } = change;
  const queriesKey = hashQueries(getCorrectedDestination(attempt, inputs));
  const previousKey =
    getAttemptSchedule(schedule, attempt).queriesKey ??
    hashQueries(getClaimedDestination(attempt, inputs) as SendingDefinition);
  if (queriesKey === previousKey) return;
  change.updateSchedule(attempt, {
    queriesKey,
    nextAt: inputs.now,
    backoffCount: 0,
    lastResults: undefined,
    needsOperator: undefined,
  });
}

function hashQueries(definition: SendingDefinition): string {
  const { lookup = null, fence = null, job = null } = definition.type === "http" ? definition : {};
  return hashJson([lookup, fence, job]);
}
