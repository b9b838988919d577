import { createElement, Fragment, memo, type ReactNode } from "react";
import {
  escapeHiddenCharacters,
  type MarkKind,
  splitHiddenCharacters,
} from "../../domain/presentation/hidden-characters.ts";
import {
  hasRightToLeft,
  isRightToLeft,
  splitRightToLeftRuns,
} from "../../domain/presentation/text-direction.ts";
import { LongList } from "./long-list.tsx";

const markTitles: Record<MarkKind, string> = {
  hidden: "This is invisible, or can reorder the text around it",
  "look-alike": "This letter is from another alphabet than the rest of its word",
  gap: "This much white space looks like the end of the text",
};

/** Cuts text every 4,000 characters or so: at a line's end, or else at a space, or else anywhere. */
export function splitIntoChunks(text: string): string[] {
  return text.match(/.{1,4000}(?:\n|$)|.{1,4000} |.{1,4000}/gsu) ?? [];
}

/** For pieces that never move, and so need no keys. */
export function createFragment(pieces: ReactNode[]): ReactNode {
  return createElement(Fragment, null, ...pieces);
}

/** A user's text: never markup, with all that deceives marked. `isExact` marks ordinary invisible characters too. */
export function renderMarkedText(text: string, isExact = false): ReactNode {
  const segments = splitHiddenCharacters(text, { isExact, marksGaps: true });
  if (segments.length === 1 && !segments[0]?.kind && !hasRightToLeft(text)) return text;
  const isIsolated = isRightToLeft(text);
  const pieces = segments.map(({ text, mark, kind }) => {
    if (kind) return createElement("mark", { title: markTitles[kind] }, mark);
    return isIsolated ? text : isolateRightToLeftRuns(text);
  });
  return isIsolated ? <bdi dir="rtl">{createFragment(pieces)}</bdi> : createFragment(pieces);
}

function isolateRightToLeftRuns(text: string): ReactNode {
  return createFragment(
    splitRightToLeftRuns(text).map((run, index) =>
      index % 2 === 0 ? run : createElement("bdi", null, run),
    ),
  );
}

/** Isolated, so that right-to-left words in it cannot reorder what stands around it. */
export function InlineText({ text, isExact }: { text: string; isExact?: boolean }): ReactNode {
  return (
    <bdi className="text" dir="ltr">
      {renderMarkedText(text, isExact)}
    </bdi>
  );
}

/** The same for text of any length. */
export const Text = memo(function Text({
  text,
  isExact,
}: {
  text: string;
  isExact?: boolean;
}): ReactNode {
  return (
    <div className="text" dir={isRightToLeft(text.slice(0, 4000)) ? "rtl" : "ltr"}>
      <LongList
        items={splitIntoChunks(text)}
        batchSize={1}
        formatItem={escapeHiddenCharacters}
        renderItem={(part, index) => (
          <Fragment key={index}>{renderMarkedText(part, isExact)}</Fragment>
        )}
      />
    </div>
  );
});
