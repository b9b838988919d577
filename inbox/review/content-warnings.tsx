import { memo, type ReactNode } from "react";
import type { Packet } from "../../client/index.ts";
import { inspectContent } from "../../domain/presentation/content-warnings.ts";
import { Notice } from "../components/feedback.tsx";

/** Warns of long content and deceptive characters, since the buttons are visible without scrolling. */
export const ContentWarnings = memo(function ContentWarnings({
  packet,
}: {
  packet: Packet;
}): ReactNode {
  const { isLong, warning } = inspectContent(packet, { marksGaps: true });
  return (
    <>
      {isLong && (
        <Notice tone="neutral">This review is long. Your decision covers all of it.</Notice>
      )}
      {warning && <Notice tone="warning">{warning}</Notice>}
    </>
  );
});
