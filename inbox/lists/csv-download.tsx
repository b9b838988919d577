import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { ReviewFilter } from "../../client/index.ts";
import { countersign } from "../api.ts";
import { Notice } from "../components/feedback.tsx";
import { InlineText } from "../content/text.tsx";

/** Saves the file only once all of it has arrived, so a failure leaves none. */
async function downloadCsv(filter: ReviewFilter): Promise<void> {
  const chunks = await Array.fromAsync(countersign.exportCsv(filter));
  const href = URL.createObjectURL(new Blob(chunks, { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "reviews.csv" }).click();
  // A browser may read the URL only after the reader has confirmed the download.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function CsvDownload({ filter }: { filter: ReviewFilter }): ReactNode {
  const { mutate, isPending, error } = useMutation({ mutationFn: downloadCsv });
  return (
    <>
      <button type="button" disabled={isPending} onClick={() => mutate(filter)}>
        {isPending ? "Downloading…" : "Download CSV"}
      </button>
      {error && (
        <Notice tone="error" role="alert">
          The download failed, and no file was saved. <InlineText text={error.message} />
        </Notice>
      )}
    </>
  );
}
