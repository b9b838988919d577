import type { SearchAttributePair } from "@temporalio/common";
import { type AttributeName, type Progress, searchAttributeTypes } from "./messages.ts";

/** Temporal terminates a workflow that sets a search attribute of more than 2 KiB. */
const maxAttributeBytes = 2000;
/** The limit of one keyword in an SQL visibility store, in code points. */
const maxKeywordLength = 255;

/** The usable search attributes of `review`. A `value` of null means unset. */
export function listSearchAttributes(review: Progress): SearchAttributePair[] {
  const values: Record<AttributeName, string | string[] | null> = {
    CountersignStatus: review.status,
    CountersignExecution: review.execution,
    CountersignOperation: review.operation,
    CountersignNeedsOperator: review.need?.kind ?? null,
    CountersignAwaiting: truncateToAttributeLimit(review.awaiting),
    CountersignContexts: truncateToAttributeLimit(review.contexts),
  };
  return (Object.keys(values) as AttributeName[])
    .filter((name) => !review.unusableAttributes?.includes(name))
    .map(
      (name) =>
        ({
          key: { name, type: searchAttributeTypes[name] },
          value: values[name],
        }) as SearchAttributePair,
    );
}

function truncateToAttributeLimit(values: string[]): string[] {
  const encoder = new TextEncoder();
  const keywords = values.map((value) => [...value].slice(0, maxKeywordLength).join(""));
  return keywords.filter(
    (_, index) =>
      encoder.encode(JSON.stringify(keywords.slice(0, index + 1))).length <= maxAttributeBytes,
  );
}
