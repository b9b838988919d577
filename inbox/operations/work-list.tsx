import { type ReactNode, useState } from "react";
import type { TaskKind, WorkItem, WorkList } from "../../client/index.ts";
import { EmptyState } from "../components/feedback.tsx";
import { TaskCard } from "./task-card.tsx";

export const kindLabels: Record<TaskKind, string> = {
  unknown: "Outcome unknown",
  failed: "Failed",
  blocked: "Blocked",
  unsent: "Not delivered",
};

interface TaskCardsProps {
  pages: WorkList[];
  fetchNextPage?: () => unknown;
}

/** Cards keep their position: a new one is appended, and a handled one stays until it is cleared. */
export function TaskCards({ pages, fetchNextPage }: TaskCardsProps): ReactNode {
  const listedItems = new Map<string, WorkItem>(
    pages.flatMap(({ items }) => items).map((item) => [item.review.id, item]),
  );
  const [shown, setShown] = useState({ pages, items: listedItems });
  if (shown.pages !== pages) setShown({ pages, items: new Map([...shown.items, ...listedItems]) });
  const handledCount = shown.items.size - listedItems.size;

  if (shown.items.size === 0 && !fetchNextPage)
    return (
      <EmptyState icon="check" tone="success" title="No review needs an operator">
        <p>Unknown outcomes, failures and blocked reviews appear here.</p>
      </EmptyState>
    );
  return (
    <>
      {Array.from(shown.items, ([id, item]) => (
        <TaskCard key={id} item={item} isListed={listedItems.has(id)} />
      ))}
      <div className="toolbar work-list-foot">
        {fetchNextPage && (
          <button type="button" onClick={() => fetchNextPage()}>
            Show more
          </button>
        )}
        {handledCount > 0 && (
          <button type="button" onClick={() => setShown({ pages, items: listedItems })}>
            Clear {handledCount} handled
          </button>
        )}
      </div>
    </>
  );
}
