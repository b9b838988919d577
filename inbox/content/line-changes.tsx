import { type ReactNode, useMemo, useState } from "react";
import { escapeHiddenCharacters } from "../../domain/presentation/hidden-characters.ts";
import { formatCount } from "../../domain/presentation/json.ts";
import {
  type DiffLine,
  diffLines,
  getLineText,
  groupHunks,
  type Hunk,
  hasIgnoredSpacing,
  type LineSegment,
  trimLineEnding,
} from "../../domain/presentation/line-diff.ts";
import { getGutterStyle, getLineSize } from "./code.tsx";
import { LongList, valueBatching } from "./long-list.tsx";
import { createFragment } from "./text.tsx";
import { renderChangedText, renderUnchangedText } from "./word-changes.tsx";

const signs: Record<DiffLine["kind"], string> = {
  same: " ",
  respaced: "~",
  removed: "−",
  added: "+",
};
const getDiffLineSize = (line: DiffLine): number => getLineSize(getLineText(line));
const getHunkSize = ({ hasChanges, lines }: Hunk): number => (hasChanges ? 4 * lines.length : 1);
const formatDiffLine = (line: DiffLine): string =>
  `${signs[line.kind]} ${escapeHiddenCharacters(trimLineEnding(getLineText(line)))}`;

interface LineChangesProps {
  before: string;
  after: string;
  isSql: boolean;
}

export function LineChanges({ before, after, isSql }: LineChangesProps): ReactNode {
  const [ignoresSpacing, setIgnoresSpacing] = useState(isSql);
  const { hunks, lineCount, hasSpacingChanges } = useMemo(() => {
    const lines = diffLines(before, after, ignoresSpacing);
    return {
      hunks: groupHunks(lines),
      lineCount: lines.length,
      hasSpacingChanges: hasIgnoredSpacing(lines, before),
    };
  }, [before, after, ignoresSpacing]);
  return (
    <>
      {isSql && (hasSpacingChanges || !ignoresSpacing) && (
        <label className="spacing-toggle">
          <input
            type="checkbox"
            checked={!ignoresSpacing}
            onChange={() => setIgnoresSpacing(!ignoresSpacing)}
          />
          Show changes of spacing too (~)
        </label>
      )}
      <div key={String(ignoresSpacing)} className="code diff" style={getGutterStyle(lineCount)}>
        <LongList
          {...valueBatching}
          items={hunks}
          getSize={getHunkSize}
          formatItem={({ hasChanges, lines }) =>
            hasChanges ? lines.map(formatDiffLine).join("\n") : "…"
          }
          renderItem={(hunk, index) => <HunkLines key={index} hunk={hunk} />}
        />
      </div>
    </>
  );
}

function HunkLines({ hunk: { hasChanges, lines } }: { hunk: Hunk }): ReactNode {
  const [isExpanded, setExpanded] = useState(false);
  if (!hasChanges && !isExpanded && lines.length > 2) {
    return (
      <button type="button" className="collapsed-lines" onClick={() => setExpanded(true)}>
        Show {formatCount(lines.length, "unchanged line")}
      </button>
    );
  }
  return (
    <LongList
      {...valueBatching}
      items={lines}
      getSize={getDiffLineSize}
      formatItem={formatDiffLine}
      renderItem={(line, index) => (
        <div key={index} className={`code-line ${line.kind}`}>
          <span className="line-number" data-number={line.beforeNumber} />
          <span className="line-number" data-number={line.afterNumber} />
          <span className="line-sign" data-number={signs[line.kind]} />
          <div className="text">
            {createFragment(line.segments.map((segment) => renderSegment(line, segment)))}
          </div>
        </div>
      )}
    />
  );
}

function renderSegment(line: DiffLine, { text, isChanged }: LineSegment): ReactNode {
  if (!isChanged) return renderUnchangedText(trimLineEnding(text));
  // A changed line ending is marked only if nothing else in its segment changed.
  const visibleText = trimLineEnding(text) || text.replace("\n", "↵");
  return renderChangedText(line.kind === "removed" ? "del" : "ins", visibleText);
}
