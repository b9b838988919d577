import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { hasErrorCode } from "../../client/error.ts";
import type { CountersignError, Review, Revision, RevisionPreview } from "../../client/index.ts";
import { sleep } from "../../client/transport.ts";
import { countersign } from "../api.ts";

const debounceMs = 250;

export interface PreviewResult {
  preview?: RevisionPreview;
  /** The error that saving would get. */
  error?: CountersignError;
  /** False while this is still the result for an earlier `revision`. */
  isCurrent: boolean;
}

/** Asks the server what saving `revision` would do. Without a `revision`, it asks nothing. */
export function useRevisionPreview(
  { id, digest, status }: Review,
  revision: Partial<Revision> | undefined,
): PreviewResult {
  const revisionJson = useMemo(() => JSON.stringify(revision), [revision]);
  const { data, isPlaceholderData } = useQuery({
    queryKey: ["revision-preview", id, digest, status, revisionJson],
    async queryFn({ signal }): Promise<Omit<PreviewResult, "isCurrent">> {
      await sleep(debounceMs, signal);
      return countersign.previewRevision(id, { ...revision, digest }, { signal }).then(
        (preview) => ({ preview }),
        (error) =>
          signal.aborted || hasErrorCode(error, "unreachable") ? Promise.reject(error) : { error },
      );
    },
    enabled: revision !== undefined,
    placeholderData: keepPreviousData,
    staleTime: Infinity,
    gcTime: 0,
  });
  if (!revision) return { isCurrent: false };
  return { ...data, isCurrent: data !== undefined && !isPlaceholderData };
}
