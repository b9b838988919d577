import { type UseQueryResult, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import type { Review, TaskKind, WorkItem, WorkList } from "../../client/index.ts";
import { isOperatorOf } from "../../domain/presentation/work-list.ts";
import { countersign } from "../api.ts";
import { useIdentity } from "../shell/identity.ts";

/** A lookup, a block and a failing channel append no event that the feed would report. */
const refetchInterval = 5000;

/** A query that `refreshReviews` refetches, and that is also refetched periodically. */
export function useOperationsQuery<T>(
  name: string,
  fetchData: () => Promise<T>,
  enabled = true,
): UseQueryResult<T> {
  const queryKey = ["reviews", useIdentity().principal.id, "operations", name];
  return useQuery({ queryKey, queryFn: fetchData, enabled, refetchInterval });
}

export function useWorkItem(id: string, enabled: boolean): WorkItem | undefined {
  const { data } = useOperationsQuery(`item/${id}`, () => countersign.getWorkItem(id), enabled);
  return enabled ? data : undefined;
}

interface WorkListResult {
  pages?: WorkList[];
  error: Error | null;
  refetch: () => unknown;
  /** Undefined after the last page. */
  fetchNextPage?: () => unknown;
}

export function useWorkList(kind: TaskKind | undefined): WorkListResult {
  const { data, error, refetch, hasNextPage, fetchNextPage } = useInfiniteQuery({
    queryKey: ["reviews", useIdentity().principal.id, "operations", "list", kind],
    queryFn: ({ pageParam: after, signal }) => countersign.getWorkList({ kind, after }, { signal }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ next }) => next,
    refetchInterval,
    gcTime: 0,
  });
  return {
    pages: data?.pages,
    error,
    refetch,
    fetchNextPage: hasNextPage ? fetchNextPage : undefined,
  };
}

export function useIsOperatorOf({ operation }: Pick<Review, "operation">): boolean {
  return isOperatorOf(useIdentity().principal, operation);
}
