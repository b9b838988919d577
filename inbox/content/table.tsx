import { type CSSProperties, type ReactNode, useCallback, useMemo, useState } from "react";
import { escapeHiddenCharacters } from "../../domain/presentation/hidden-characters.ts";
import { formatCount, truncateLabel } from "../../domain/presentation/json.ts";
import { formatViewInline, type TableView, type View } from "../../domain/presentation/view.ts";
import { LongList, valueBatching } from "./long-list.tsx";
import { InlineText } from "./text.tsx";

type Row = TableView["rows"][number];

/** The width of a digit in the table's font, with a margin for capital letters. */
const remPerCharacter = 0.53;
const cellPaddingRem = 1;
/** In characters. Text in a column wider than `min` may wrap. */
const textColumnWidth = { min: 16, max: 48 };

/** The width that an action has beside its facts. */
const sideBySideWidthRem = 30;
const maxUncountedRows = 5;

const getRowSize = (row: Row): number => row.length;

interface ColumnLayout {
  template: string;
  minWidthRem: number;
  maxWidthRem: number;
}

interface TableProps {
  view: TableView;
  renderCell: (view: View) => ReactNode;
}

/** A table too wide for its container puts each row's cells on several lines, so none is out of view. */
export function Table({ view, renderCell }: TableProps): ReactNode {
  const { columns, rows } = view;
  const { template, minWidthRem, maxWidthRem } = useMemo(() => measureColumns(view), [view]);
  const [isStacked, setStacked] = useState(false);
  const observeWidth = useCallback(
    (element: HTMLElement | null) => {
      if (!element) return;
      const remPx = Number.parseFloat(getComputedStyle(document.documentElement).fontSize);
      const updateLayout = (): void => setStacked(element.clientWidth < minWidthRem * remPx);
      const observer = new ResizeObserver(updateLayout);
      observer.observe(element);
      updateLayout();
      return () => observer.disconnect();
    },
    [minWidthRem],
  );
  const classNames = columns.map(({ isNumeric, isName }) =>
    isNumeric ? "numeric" : isName ? "row-name" : undefined,
  );
  const labels = columns.map(({ label }) => escapeHiddenCharacters(truncateLabel(label)));
  return (
    <table
      ref={observeWidth}
      className={isStacked ? "rows stacked" : "rows"}
      data-wide={minWidthRem > sideBySideWidthRem || undefined}
      style={{ "--columns": template, "--max-width": `${maxWidthRem}rem` } as CSSProperties}
    >
      <caption
        hidden={
          rows.length <= maxUncountedRows && columns.every(({ totals }) => totals.length === 0)
        }
      >
        {formatCount(rows.length, "row")}
        {columns.map(
          ({ label, totals }) =>
            totals.length > 0 && (
              <span key={label}>
                {" · "}total <InlineText text={label} /> <b>{totals.join(" + ")}</b>
              </span>
            ),
        )}
      </caption>
      <thead>
        <tr>
          <th scope="col">#</th>
          {columns.map(({ label }, index) => (
            <th key={label} scope="col" className={classNames[index]}>
              <InlineText text={label} />
            </th>
          ))}
        </tr>
      </thead>
      <LongList
        {...valueBatching}
        isTable
        items={rows}
        getSize={getRowSize}
        formatItem={(row) => escapeHiddenCharacters(row.map(formatViewInline).join("  "))}
        renderItem={(row, rowIndex) => (
          <tr key={rowIndex}>
            <th scope="row">{rowIndex + 1}</th>
            {columns.map(({ label }, index) => (
              <td key={label} className={classNames[index]} data-label={labels[index]}>
                {row[index] ? renderCell(row[index]) : <span className="tag">absent</span>}
              </td>
            ))}
          </tr>
        )}
      />
    </table>
  );
}

/** Widths come from the text, because the browser cannot measure the rows that are not rendered yet. */
function measureColumns({ columns, rows }: TableView): ColumnLayout {
  const toRem = (length: number): number => length * remPerCharacter + cellPaddingRem;
  const widths = columns.map(({ label, isNumeric }, index) => {
    let [natural, unbreakable] = [Math.min(label.length, textColumnWidth.min), 0];
    for (const { [index]: cell } of rows) {
      natural = Math.max(natural, cell ? formatViewInline(cell).length : "absent".length);
      if (cell?.kind === "scalar" && isNumeric)
        unbreakable = Math.max(unbreakable, cell.text.length, cell.reading?.text.length ?? 0);
    }
    const min = Math.max(unbreakable, Math.min(natural, textColumnWidth.min));
    return { min: toRem(min), max: toRem(Math.max(min, Math.min(natural, textColumnWidth.max))) };
  });
  const indexWidth = toRem(String(rows.length).length);
  return {
    template: [
      `${indexWidth}rem`,
      ...widths.map(({ min, max }) => `minmax(${min}rem, ${max}fr)`),
    ].join(" "),
    maxWidthRem: widths.reduce((total, { max }) => total + 1.5 * max, indexWidth),
    minWidthRem: widths.reduce((total, { min }) => total + min, indexWidth),
  };
}
