import type { SearchAttributePair } from "@temporalio/common";
import {
  defineQuery,
  setCurrentDetails,
  setHandler,
  upsertSearchAttributes,
  workflowInfo,
} from "@temporalio/workflow";
import { formatDetails } from "./details.ts";
import type { Progress } from "./messages.ts";
import { listSearchAttributes } from "./search-attributes.ts";

/** How Temporal UI describes the review workflow's signals and its Update. */
export const handlerOptions = {
  decide: {
    description: 'A signed decision, {"jws": "…"}. Returns whether it counted.',
  },
  decision: {
    description:
      'A decision. From another system it counts only when signed: {"jws": "…"}, as `countersign sign` prints.',
  },
  contextChanged: {
    description: "Makes the review reread its facts, and restart if they changed. Takes no input.",
  },
  updated: {
    description: "The ledger has a new event, such as a revision or a withdrawal. Takes no input.",
  },
};

/** Says that the details of a run that is about to close are not the review's last word. */
export function showRunEnd(review: Progress, continuation?: string): void {
  const isFinal =
    ["answered", "withdrawn"].includes(review.status) ||
    ["succeeded", "incomplete"].includes(review.execution);
  if (continuation) setCurrentDetails(formatDetails(review, continuation));
  else if (!isFinal)
    setCurrentDetails(
      formatDetails(review, "This run has ended. The review may have gone on in a later run."),
    );
}

export function showRecordFailure(failureCount: number): void {
  setCurrentDetails(
    `The activity record is failing (failure ${failureCount}), and no other step runs until it succeeds. The worker's log has the error.`,
  );
}

/** Exposes `review` to operators: in search attributes, the current details and the `review` query. */
export function updateVisibility(review: Progress, { forceIndexing = false } = {}): void {
  setHandler(defineQuery<Progress>("review"), () => review, {
    description: "The review's status and next step.",
  });
  setCurrentDetails(formatDetails(review));

  // Each upsert is a write for Temporal, so a state that the next step ends is not indexed.
  if (!forceIndexing && ["publish", "reopen"].includes(review.next.step)) return;
  const updates = listChangedAttributes(review);
  if (updates.length > 0) upsertSearchAttributes(updates);
}

export function listChangedAttributes(review: Progress): SearchAttributePair[] {
  const { typedSearchAttributes } = workflowInfo();
  return listSearchAttributes(review).filter(
    ({ key, value }) => joinKeywords(typedSearchAttributes.get(key)) !== joinKeywords(value),
  );
}

/** For comparison. No keyword contains a line feed, and an unset attribute equals an empty list. */
function joinKeywords(value: unknown): string {
  return [value ?? []].flat().join("\n");
}
