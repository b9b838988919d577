import type { ReviewChange } from "../review/change.ts";
import type { CommandResult, Observation } from "../review/commands/command.ts";
import { requireAttempt } from "../review/state.ts";
import { getJobDeadline, getJobTiming, getNextPollTime } from "./job-timing.ts";
import { getNextStep } from "./next-step.ts";
import { isConfirmed, recordObservation, recordOutcome } from "./outcome.ts";
import { getAttemptSchedule } from "./schedule.ts";
import { buildSendPlan } from "./send.ts";

/** A poll has no effect, so it needs no lease, and one that is lost is simply due again. */
export function startPoll(change: ReviewChange): CommandResult {
  const { state, schedule, inputs } = change;
  if (getNextStep(change, inputs).step !== "poll") return {};
  const attempt = requireAttempt(state);
  const job = getAttemptSchedule(schedule, attempt).job?.reference;
  const isOverdue = inputs.now >= getJobDeadline(attempt, inputs);
  return { sendPlan: { ...buildSendPlan(change, attempt), job, isOverdue } };
}

/**
 * `observation` is undefined while the job runs. That records no event, and each kind of error is
 * recorded once, so the record does not grow with the job's duration.
 */
export function finishPoll(
  change: ReviewChange,
  operationId: string,
  observation: Observation | undefined,
): undefined {
  const { state, schedule, inputs } = change;
  const attempt = requireAttempt(state, operationId);
  if (observation && observation.result !== "unknown")
    return isConfirmed(attempt) ? undefined : recordObservation(change, attempt, observation);
  const { job } = getAttemptSchedule(schedule, attempt);
  if (!job) return;

  const error = observation && (observation.jobError ?? "unreachable");
  const { recordedErrors = [] } = job;
  const isNewError = error && !recordedErrors.includes(error);
  if (isNewError) recordObservation(change, attempt, observation);
  const isOverdue = inputs.now >= getJobDeadline(attempt, inputs);
  change.updateSchedule(attempt, {
    job: {
      ...job,
      error,
      recordedErrors: isNewError ? [...recordedErrors, error] : recordedErrors,
    },
    nextAt: getNextPollTime(attempt, inputs, observation?.retryAfterMs),
    needsOperator: isOverdue,
  });
  if (isOverdue && attempt.status === "running") {
    const { deadline } = getJobTiming(attempt, inputs);
    const content = change.storeContent(observation?.evidence);
    recordOutcome(change, attempt, "unknown", { code: "job-overdue", deadline, error }, content);
  }
}
