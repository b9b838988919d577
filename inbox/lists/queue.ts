import { keepPreviousData, type UseQueryResult, useQuery } from "@tanstack/react-query";
import { useEffect, useSyncExternalStore } from "react";
import type { Queue, Review } from "../../client/index.ts";
import { countersign } from "../api.ts";
import { useIdentity } from "../shell/identity.ts";
import { listRefetchIntervalMs } from "./review-list.tsx";

const pageSize = 100;
const maxLimit = 5000;

/** Shared by the page, the tab's count and the link to the next review, which make one request. */
let queueLimit = pageSize;
const limitChanges = new EventTarget();

function subscribeToLimit(onChange: () => void): () => void {
  limitChanges.addEventListener("change", onChange);
  return () => limitChanges.removeEventListener("change", onChange);
}

function raiseLimit(): void {
  queueLimit = Math.min(2 * queueLimit, maxLimit);
  limitChanges.dispatchEvent(new Event("change"));
}

export function useQueue(): { query: UseQueryResult<Queue>; loadMore?: () => void } {
  const limit = useSyncExternalStore(subscribeToLimit, () => queueLimit);
  const query = useQuery({
    queryKey: ["reviews", useIdentity().principal.id, "queue", limit],
    queryFn: ({ signal }) => countersign.queue({ limit }, { signal }),
    placeholderData: keepPreviousData,
    refetchInterval: listRefetchIntervalMs,
  });
  const { reviews = [], count = 0 } = query.data ?? {};
  const hasMore = reviews.length < Math.min(count, maxLimit);
  return { query, loadMore: hasMore ? raiseLimit : undefined };
}

/** The IDs of the reviews that have offered a next one, since the queue was last gone through. */
const visitedIds = new Set<string>();

/** The most urgent review that has not been visited, so a quick reply cannot hold up the others. */
export function useNextReview(currentId: string): Review | undefined {
  const others = useQueue().query.data?.reviews.filter(({ id }) => id !== currentId) ?? [];
  const unvisited = others.find(({ id }) => !visitedIds.has(id));
  const isPassComplete = !unvisited && others.length > 0;
  useEffect(() => {
    if (isPassComplete) visitedIds.clear();
    visitedIds.add(currentId);
  }, [currentId, isPassComplete]);
  return unvisited ?? others[0];
}
