import type { SendingDefinition } from "../config/destinations.ts";
import { hashJson } from "../digest.ts";
import { toWallTime } from "../review/clock.ts";
import type { ReviewInputs } from "../review/inputs.ts";
import type { ReviewSnapshot } from "../review/snapshot.ts";
import { findStaleness } from "../review/staleness.ts";
import { isOpen, isUnsettled, type ReviewState } from "../review/state.ts";
import { getOwnValue } from "../values.ts";
import { findExecutionBlocker, listRequiredHolds } from "./blockers.ts";
import { mayStillDeduplicate } from "./next-step.ts";
import { ranks, type TicketEntry } from "./queue-ticket.ts";
import { getAttemptSchedule } from "./schedule.ts";

export interface QueueRequest extends TicketEntry {
  /** Another review has reserved the hold. */
  isHeld?: boolean;
}

/** The current definition, so that a change of limits also applies to queued actions. */
export function findSendingDefinition(
  { configuration }: Pick<ReviewInputs, "configuration">,
  name: string,
): SendingDefinition | undefined {
  const definition = getOwnValue(configuration.destinations, name);
  return definition?.type === "caller" ? undefined : definition;
}

/** Whether only a queue, a backoff or the opening of the next round delays the action. */
export function isReady(state: ReviewState, inputs: ReviewInputs): boolean {
  const staleness = isOpen(state) && findStaleness(state, inputs);
  return staleness ? !staleness.isBlocked : !findExecutionBlocker(state, inputs);
}

export function getTargetQueue({ round, heading }: ReviewState): string {
  return `target/${hashJson([round.destination.name, heading?.target])}`;
}

/** The queues that the review needs now, in the order in which it passes them. */
export function listQueueRequests(snapshot: ReviewSnapshot, inputs: ReviewInputs): QueueRequest[] {
  const { state, schedule } = snapshot;
  const { attempt, round } = state;
  const isQueued = attempt ? isUnsettled(attempt) : state.status === "approved";
  if (!isQueued || attempt?.claimant) return [];
  if (round.destination.type === "caller")
    return listHoldRequests(snapshot, inputs).filter(({ rank }) => rank !== ranks.parked);

  const destination = `destination/${round.destination.name}`;
  const isOrdered =
    getOwnValue(inputs.configuration.operations, round.operation)?.ordering !== "none";
  const requestTarget = (rank: number, readyAt?: number): QueueRequest[] =>
    isOrdered ? [{ queue: getTargetQueue(state), rank, readyAt }] : [];

  const { lease, nextAt, isReconciled } = attempt ? getAttemptSchedule(schedule, attempt) : {};
  if (lease) return [...requestTarget(ranks.active), { queue: destination, rank: ranks.active }];
  if (attempt?.acceptedAt) return attempt.status === "running" ? requestTarget(ranks.active) : [];
  // An unknown outcome keeps its position only while it may be resent, which could undo a later action.
  if (attempt?.status === "unknown" && !mayStillDeduplicate(attempt, inputs)) return [];
  const holdRequests = listHoldRequests(snapshot, inputs).filter(
    ({ isHeld }) => !attempt || isHeld,
  );
  if (!isReady(state, inputs))
    return [...holdRequests, ...requestTarget(ranks.parked, getStartTime(state))];

  const isDue = attempt?.status === "unknown" ? isReconciled : inputs.now >= (nextAt ?? 0);
  const readyAt = nextAt && toWallTime(nextAt, inputs);
  return [
    ...holdRequests,
    ...requestTarget(ranks.ready),
    isDue
      ? { queue: destination, rank: ranks.ready }
      : { queue: destination, rank: ranks.parked, readyAt },
  ];
}

/** An action's own hold is rarely contended, so a review joins that queue only once it has to wait. */
function listHoldRequests(
  { state, schedule }: ReviewSnapshot,
  inputs: ReviewInputs,
): QueueRequest[] {
  const waitingFor = findExecutionBlocker(state, inputs)?.waitingFor;
  const heldResource = waitingFor?.code === "awaits-hold" ? waitingFor.resource : undefined;
  const isParked = !heldResource && !isReady(state, inputs);
  return listRequiredHolds(state, inputs).flatMap(({ resource, key }): QueueRequest[] => {
    const queue = `hold/${key}`;
    const isHeld = resource === heldResource;
    const hasJoined = schedule.ticket?.entries.some((entry) => entry.queue === queue);
    if (resource === "action" && !isHeld && (isParked || !hasJoined)) return [];
    return isParked
      ? [{ queue, rank: ranks.parked, readyAt: getStartTime(state) }]
      : [{ queue, rank: ranks.ready, isHeld }];
  });
}

function getStartTime({ round: { notBefore } }: ReviewState): number | undefined {
  return notBefore ? Date.parse(notBefore) : undefined;
}
