import type { Query } from "@tanstack/react-query";
import { useEffect, useSyncExternalStore } from "react";
import { hasErrorCode } from "../../client/error.ts";
import { CountersignError } from "../../client/index.ts";
import { sleep } from "../../client/transport.ts";
import { countersign, queryClient, refreshReviews } from "../api.ts";

const pollIntervalsMs = { visible: 1000, hidden: 10_000 };
/** After this long without a response, the page says that it is out of date. */
const pollTimeoutMs = 8000;

let isOutOfDate = false;
const listeners = new Set<() => void>();

function setOutOfDate(value: boolean): void {
  isOutOfDate = value;
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** True while the event feed, or any query on the page, is failing. */
export function useIsOutOfDate(): boolean {
  return useSyncExternalStore(subscribe, () => isOutOfDate);
}

/**
 * Refetches queries as events arrive, and returns whether the page is up to date. Uses short polling:
 * a browser allows six connections per host, so six long-polling tabs would block all other requests.
 */
export function useLiveUpdates(): boolean {
  useEffect(() => {
    const abortController = new AbortController();
    void pollEvents(abortController.signal);
    return () => abortController.abort();
  }, []);
  return !useIsOutOfDate();
}

function hasTransientError({ state }: Query): boolean {
  return state.error instanceof CountersignError && state.error.isTransient;
}

async function pollEvents(signal: AbortSignal): Promise<void> {
  const failedQueries = { type: "active", predicate: hasTransientError } as const;
  let after = "now";
  while (!signal.aborted) {
    // A refetch that hangs must not stop the page from saying that it is out of date.
    const watchdog = setTimeout(() => setOutOfDate(true), pollTimeoutMs);
    try {
      const { events, next, more } = await countersign.events(
        { after, limit: 1000 },
        { signal: AbortSignal.any([signal, AbortSignal.timeout(pollTimeoutMs)]) },
      );
      // The feed omits events that precede the initial cursor, so refetch everything.
      if (after === "now") await queryClient.invalidateQueries();
      if (events.length > 0)
        await refreshReviews(new Set(events.flatMap(({ review }) => review?.id ?? [])));
      after = next;
      if (more) continue;
      await queryClient.refetchQueries(failedQueries);
      setOutOfDate(queryClient.getQueryCache().findAll(failedQueries).length > 0);
    } catch (error) {
      after = "now";
      if (hasErrorCode(error, "unauthenticated"))
        await queryClient.invalidateQueries({ queryKey: ["me"] });
      else if (!signal.aborted) setOutOfDate(true);
    } finally {
      clearTimeout(watchdog);
    }
    await sleep(pollIntervalsMs[document.visibilityState]);
  }
}
