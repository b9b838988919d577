import type { Queue } from "../../client/index.ts";
import { formatTable } from "./layout.ts";
import { sanitizeLine } from "./terminal.ts";

export function formatQueue({ reviews, count, awaitingReply }: Queue): string[] {
  const rows = [...reviews, ...awaitingReply].map((review) => [
    review.id,
    review.you.turn ?? "follow-up",
    review.decideBy ?? "-",
    review.operation,
    sanitizeLine(review.title ?? review.target ?? ""),
  ]);
  if (rows.length === 0) return ["Nothing is waiting for you."];
  return [
    ...formatTable(["ID", "TURN", "EXPIRES", "OPERATION", "TITLE"], rows),
    ...(count > reviews.length
      ? [`${reviews.length} of ${count} shown: raise --limit for more.`]
      : []),
  ];
}
