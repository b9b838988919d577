import { type CSSProperties, memo, type ReactNode, useMemo } from "react";
import { escapeHiddenCharacters } from "../../domain/presentation/hidden-characters.ts";
import { splitLines, trimLineEnding } from "../../domain/presentation/line-diff.ts";
import { LongList, valueBatching } from "./long-list.tsx";
import { Text } from "./text.tsx";

export function getLineSize(line: string): number {
  return 2 + line.length / 100;
}

export function getGutterStyle(lineCount: number): CSSProperties {
  return { "--number-width": `${String(lineCount).length}ch` } as CSSProperties;
}

/** Numbered lines that wrap. The numbers are generated content, so a copied selection omits them. */
export const Code = memo(function Code({
  text,
  isExact,
}: {
  text: string;
  isExact?: boolean;
}): ReactNode {
  const lines = useMemo(() => splitLines(text).map(trimLineEnding), [text]);
  return (
    <div className="code" style={getGutterStyle(lines.length)}>
      <LongList
        {...valueBatching}
        items={lines}
        getSize={getLineSize}
        formatItem={escapeHiddenCharacters}
        renderItem={(line, index) => (
          <div key={index} className="code-line">
            <span className="line-number" data-number={index + 1} />
            <Text text={line} isExact={isExact} />
          </div>
        )}
      />
    </div>
  );
});
