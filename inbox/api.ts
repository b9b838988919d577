import { QueryClient } from "@tanstack/react-query";
import { Countersign } from "../client/index.ts";

/** The session is a cookie, which the server accepts only together with this header. */
export const countersign = new Countersign({
  url: location.origin,
  headers: { "x-countersign-inbox": "1" },
  retries: 2,
});

export const queryClient = new QueryClient({
  defaultOptions: {
    // Structural sharing copies objects key by key, which would drop a field named `__proto__`.
    queries: { retry: false, networkMode: "always", structuralSharing: false },
    // By default a mutation started offline would be queued, and sent on reconnection.
    mutations: { networkMode: "always" },
  },
});

// Tabs share the session cookie. Signing in or out loads a page, so other tabs refetch the identity.
const pageLoadChannel = new BroadcastChannel("loaded");
pageLoadChannel.onmessage = () => queryClient.invalidateQueries({ queryKey: ["me"] });
pageLoadChannel.postMessage(null);

/** Refetches `reviewIds` and every list. In-flight requests may return stale data, so they restart. */
export async function refreshReviews(reviewIds: Iterable<string>): Promise<void> {
  const queryKeys = [["reviews"], ...Array.from(reviewIds, (id) => ["review", id])];
  await Promise.all(
    queryKeys.map(async (queryKey) => {
      await queryClient.cancelQueries({ queryKey });
      await queryClient.invalidateQueries({ queryKey });
    }),
  );
}
