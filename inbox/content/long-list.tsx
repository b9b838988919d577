import { type ReactNode, useCallback, useMemo, useState } from "react";
import { observeVisibility } from "./visibility.ts";

interface LongListProps<Item> {
  items: Item[];
  batchSize?: number;
  /** The size of an item, in the unit of `batchSize`. The default is 1. */
  getSize?: (item: Item) => number;
  /** A list up to this size is rendered at once. The default is `batchSize`. */
  maxEagerSize?: number;
  /** The items are `tr` elements, and each batch is a `tbody`. */
  isTable?: boolean;
  renderItem: (item: Item, index: number) => ReactNode;
  /** The item as plain text, with hidden characters escaped. */
  formatItem: (item: Item) => string;
}

/** For lists whose `getSize` counts values, or lines of code. */
export const valueBatching = { batchSize: 200, maxEagerSize: 2500 };

/**
 * Shows every item, however many. A batch far from the viewport is plain text, which is cheap and
 * which the browser's search still finds; it is rendered properly as it comes near.
 */
export function LongList<Item>(props: LongListProps<Item>): ReactNode {
  const { items, batchSize = 100, maxEagerSize = batchSize, getSize, isTable, renderItem } = props;
  const batchStarts = useMemo(() => {
    const starts: number[] = [];
    let [totalSize, batchEnd] = [0, 0];
    for (const [index, item] of items.entries()) {
      if (totalSize >= batchEnd) {
        starts.push(index);
        batchEnd = totalSize + batchSize;
      }
      totalSize += getSize?.(item) ?? 1;
    }
    return totalSize > maxEagerSize && starts.length > 1 ? starts : undefined;
  }, [items, batchSize, maxEagerSize, getSize]);
  if (!batchStarts) return isTable ? <tbody>{items.map(renderItem)}</tbody> : items.map(renderItem);
  return batchStarts.map((start, index) => (
    <Batch
      key={start}
      {...props}
      start={start}
      items={items.slice(start, batchStarts[index + 1])}
    />
  ));
}

function Batch<Item>({
  items,
  start,
  isTable,
  renderItem,
  formatItem,
}: LongListProps<Item> & { start: number }): ReactNode {
  const [isNear, setNear] = useState(start === 0);
  const observe = useCallback(
    (element: HTMLElement | null) => observeVisibility(element, () => setNear(true), "1200px"),
    [],
  );
  const Tag = isTable ? "tbody" : "div";
  if (isNear)
    return (
      <Tag className="near">{items.map((item, index) => renderItem(item, start + index))}</Tag>
    );
  const text = items.map(formatItem).join("\n");
  return (
    <Tag ref={observe} className="far">
      {isTable ? (
        <tr>
          <td>{text}</td>
        </tr>
      ) : (
        text
      )}
    </Tag>
  );
}
