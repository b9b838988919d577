import { defaultJobTiming, type JobTiming } from "../config/job.ts";
import type { ReviewInputs } from "../review/inputs.ts";
import type { Attempt } from "../review/state.ts";
import { addDuration, parseDurationMs } from "../values.ts";
import { maxRetryAfterMs } from "./backpressure.ts";
import { getCorrectedDestination } from "./corrected-destination.ts";

/** The delay between polls grows to this fraction of the job's age. */
const pollDelayFraction = 0.1;
const maxPollDelayMs = 900_000;

export function getJobTiming(attempt: Attempt, inputs: ReviewInputs): JobTiming {
  const destination = getCorrectedDestination(attempt, inputs);
  return ("job" in destination && destination.job) || defaultJobTiming;
}

export function getJobDeadline(attempt: Attempt, inputs: ReviewInputs): number {
  const { acceptedAt = attempt.claimedAt } = attempt;
  return addDuration(acceptedAt, getJobTiming(attempt, inputs).deadline);
}

/** One poll falls on the deadline, so that a job that ended before it is never `unknown`. */
export function getNextPollTime(attempt: Attempt, inputs: ReviewInputs, retryAfterMs = 0): number {
  const { acceptedAt = attempt.claimedAt } = attempt;
  const { now } = inputs;
  const backoffMs = Math.min((now - Date.parse(acceptedAt)) * pollDelayFraction, maxPollDelayMs);
  const intervalMs = parseDurationMs(getJobTiming(attempt, inputs).pollInterval);
  const requestedMs = Math.min(retryAfterMs, maxRetryAfterMs);
  const pollTime = now + Math.ceil(Math.max(intervalMs, backoffMs, requestedMs));
  const deadline = getJobDeadline(attempt, inputs);
  return now < deadline ? Math.min(pollTime, deadline) : pollTime;
}
