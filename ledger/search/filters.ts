import { parsePeriod } from "../../domain/api/period.ts";
import type { ReviewFilter } from "../../domain/api/queries.ts";
import type { Review } from "../../domain/api/review.ts";
import { listViewerKeys } from "../../domain/policy/reviewer-keys.ts";
import { hasPermission, type Principal } from "../../domain/principal.ts";
import { listActivityTimes } from "../../domain/review/decision-history.ts";
import { getConfigurationHead, type ReviewInputs } from "../../domain/review/inputs.ts";
import type { ReviewState } from "../../domain/review/state.ts";
import { getOwnValue } from "../../domain/values.ts";
import type { TagGroup } from "./candidates.ts";
import { buildResultScope } from "./documents.ts";
import { buildPeriodTags } from "./periods.ts";
import { buildLabelTag } from "./tags.ts";

// Tag groups select a superset of a filter's reviews. The `matches` functions then make it exact.

const previousStatuses: Record<string, string[]> = {
  pending: ["approved"],
  stale: ["pending", "approved"],
  expired: ["pending", "approved"],
  unknown: ["running"],
};

function listRecordedStatuses(status: string): string[] {
  return [status, ...(previousStatuses[status] ?? [])];
}

function buildGroup(kind: string, values: string | string[] | undefined): TagGroup[] {
  return values ? [[...new Set([values].flat())].map((value) => `${kind}:${value}`)] : [];
}

/** Among groups of equal selectivity, the first is scanned. */
export function buildTagGroups(viewer: Principal, filter: ReviewFilter, now: number): TagGroup[] {
  const { since, until } = parsePeriod(filter);
  return [
    ...(filter.since || filter.until ? [buildPeriodTags(since, until, now)] : []),
    ...buildGroup("status", filter.status?.flatMap(listRecordedStatuses)),
    ...buildGroup("execution", filter.execution?.flatMap(listRecordedStatuses)),
    ...buildGroup("operation", filter.operation),
    ...buildGroup("context", filter.context),
    ...buildGroup("proposer", filter.proposer),
    ...buildGroup("flag", filter.flag),
    ...buildGroup("decided-by", filter.decidedBy),
    ...(filter.waitingForMe ? [listAwaitingTags(viewer)] : []),
    ...(filter.label ?? []).map((label) => [buildLabelTag(label)]),
  ];
}

/** A review that waits for `viewer` has one of these. */
export function listAwaitingTags(viewer: Principal): TagGroup {
  return buildGroup("awaits", listViewerKeys(viewer)).flat();
}

/** A review that `viewer` may read has one of these. Undefined if they may read every review. */
export function listVisibleTags(viewer: Principal, inputs: ReviewInputs): TagGroup | undefined {
  const { operations } = getConfigurationHead(inputs);
  const readable = operations.filter(
    (name) => hasPermission(viewer, "reads", name) || hasPermission(viewer, "operates", name),
  );
  if (readable.length === operations.length) return undefined;
  return [
    ...buildGroup("proposer", viewer.id),
    ...buildGroup("role", listViewerKeys(viewer)),
    ...buildGroup("operation", readable),
  ].flat();
}

/** The documents whose results `viewer` may search. Undefined if that is all of them. */
export function listResultScopes(viewer: Principal, inputs: ReviewInputs): string[] | undefined {
  const { operations } = getConfigurationHead(inputs);
  const readsAllResults = (name: string): boolean =>
    hasPermission(viewer, "operates", name) ||
    Boolean(getOwnValue(inputs.configuration.operations, name)?.shareResults);
  if (operations.every(readsAllResults)) return undefined;
  return operations.flatMap((name) => {
    if (readsAllResults(name)) return buildResultScope(name);
    return hasPermission(viewer, "proposes", name) ? buildResultScope(name, viewer.id) : [];
  });
}

export function matchesPeriod(state: ReviewState, filter: ReviewFilter): boolean {
  if (!filter.since && !filter.until) return true;
  const { since, until } = parsePeriod(filter);
  return listActivityTimes(state, filter.decidedBy)
    .map(Date.parse)
    .some((time) => since <= time && time < until);
}

/** Tags hold the last recorded status. Changed facts or elapsed time may have changed it since. */
export function matchesView(review: Review, filter: ReviewFilter): boolean {
  const { status, execution, waitingForMe } = filter;
  return (
    (!status || status.includes(review.status)) &&
    (!execution || execution.includes(review.execution.status)) &&
    (!waitingForMe || isWaitingForViewer(review))
  );
}

export function isWaitingForViewer({ you }: Review): boolean {
  return you.seats.some(({ isTurn }) => isTurn) || you.followUpRoles !== undefined;
}
