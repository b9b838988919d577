import { Fragment, type ReactNode, useMemo } from "react";
import { escapeHiddenCharacters } from "../../domain/presentation/hidden-characters.ts";
import { formatCount } from "../../domain/presentation/json.ts";
import { diffWords, type WordSegment } from "../../domain/presentation/word-diff.ts";
import { LongList, valueBatching } from "./long-list.tsx";
import { createFragment, renderMarkedText, Text } from "./text.tsx";

/** How much unchanged text stays on each side of a change. */
const contextLength = 160;

export function WordChanges({ before, after }: { before: string; after: string }): ReactNode {
  const segments = useMemo(() => diffWords(before, after), [before, after]);
  return (
    <div className="text">
      <LongList
        {...valueBatching}
        items={segments}
        formatItem={(segment) => escapeHiddenCharacters(segment.after)}
        renderItem={(segment, index) => <Fragment key={index}>{renderSegment(segment)}</Fragment>}
      />
    </div>
  );
}

function renderSegment({ before, after }: WordSegment): ReactNode {
  if (before === after) return renderUnchangedText(before);
  return createFragment([
    renderChangedText("del", markLineBreaks(before)),
    renderChangedText("ins", markLineBreaks(after)),
  ]);
}

/** A changed line break would otherwise have no width to colour. */
function markLineBreaks(text: string): string {
  return text.replace(/(?<!\n)\n/g, "↵\n");
}

/** If only white space or punctuation changed, ordinary invisible characters are marked too. */
export function renderChangedText(Tag: "del" | "ins", text: string): ReactNode {
  if (text.length > 4000)
    return (
      <Tag className="block">
        <Text text={text} />
      </Tag>
    );
  return text && <Tag>{renderMarkedText(text, !/[\p{L}\p{N}\p{So}]/u.test(text))}</Tag>;
}

export function renderUnchangedText(text: string): ReactNode {
  if (text.length <= 4 * contextLength) return renderMarkedText(text);
  const [start, end] = [text.slice(0, contextLength), text.slice(-contextLength)];
  return (
    <>
      {renderMarkedText(start.replace(/\p{Cs}/u, ""))}
      <span className="tag skipped">
        {formatCount(text.length - 2 * contextLength, "unchanged character")}
      </span>
      {renderMarkedText(end.replace(/\p{Cs}/u, ""))}
    </>
  );
}
