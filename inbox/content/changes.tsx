import { createElement, memo, type ReactNode } from "react";
import type { Change, Difference } from "../../domain/presentation/compare-values.ts";
import { formatLocation, getChangeLabel } from "../../domain/presentation/difference-text.ts";
import { escapeHiddenCharacters, looksAlike } from "../../domain/presentation/hidden-characters.ts";
import { formatViewInline, getViewSize, type View } from "../../domain/presentation/view.ts";
import { LineChanges } from "./line-changes.tsx";
import { LongList, valueBatching } from "./long-list.tsx";
import { Scalar } from "./scalar.tsx";
import { createFragment, InlineText } from "./text.tsx";
import { ViewContent } from "./view.tsx";
import { WordChanges } from "./word-changes.tsx";

export function Differences({
  differences,
  emptyMessage,
}: {
  differences: Difference[];
  emptyMessage: string;
}): ReactNode {
  if (differences.length === 0) return <p className="card-body muted">{emptyMessage}</p>;
  return (
    <div className="changes">
      <LongList
        {...valueBatching}
        items={differences}
        getSize={getChangeSize}
        formatItem={(difference) =>
          escapeHiddenCharacters(`${formatLocation(difference)}  ${formatChange(difference)}`)
        }
        renderItem={(difference, index) => <DifferenceItem key={index} difference={difference} />}
      />
    </div>
  );
}

function getChangeSize(change: Change): number {
  return 8 + ("view" in change ? getViewSize(change.view) : 0);
}

function formatChange(change: Change): string {
  if (change.kind === "reordered") return change.description;
  if ("view" in change) return `${change.kind}: ${formatViewInline(change.view)}`;
  if (change.kind !== "replaced") return `${change.before} → ${change.after}`;
  return `${formatViewInline(change.before)} → ${formatViewInline(change.after)}`;
}

const DifferenceItem = memo(function DifferenceItem({
  difference,
}: {
  difference: Difference;
}): ReactNode {
  const segments = difference.location.flatMap(({ label, isRowName }, index) => [
    index > 0 && " › ",
    createElement(isRowName ? "b" : "span", null, <InlineText text={label} />),
  ]);
  const label = getChangeLabel(difference);
  return (
    <div className="change">
      <div className="change-location">
        <span className={`change-kind ${label.toLowerCase()}`}>{label}</span>{" "}
        {createFragment(segments)}
      </div>
      <ChangeContent change={difference} />
    </div>
  );
});

function ChangeContent({ change }: { change: Change }): ReactNode {
  switch (change.kind) {
    case "reordered":
      return <InlineText text={change.description} />;
    case "removed":
      return renderVersion("del", change.view);
    case "added":
      return renderVersion("ins", change.view);
    case "replaced": {
      const isExact = looksAlike(formatViewInline(change.before), formatViewInline(change.after));
      return (
        <div className="replacement">
          {renderVersion("del", change.before, isExact)}
          <span className="muted">→</span>
          {renderVersion("ins", change.after, isExact)}
        </div>
      );
    }
    case "text":
      return <WordChanges before={change.before} after={change.after} />;
    case "code":
    case "sql":
      return (
        <LineChanges before={change.before} after={change.after} isSql={change.kind === "sql"} />
      );
  }
}

function renderVersion(Tag: "del" | "ins", view: View, isExact = false): ReactNode {
  if (view.kind === "scalar")
    return (
      <Tag>
        <Scalar view={view} isExact={isExact} />
      </Tag>
    );
  return (
    <Tag className="version">
      <ViewContent view={view} />
    </Tag>
  );
}
