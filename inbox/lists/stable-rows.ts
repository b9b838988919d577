import { useState } from "react";

interface StableRow<Item> {
  item: Item;
  /** It is no longer in the list, and only keeps its space. */
  hasLeft: boolean;
}

interface StableRows<Item> {
  rows: StableRow<Item>[];
  /** `rows` differ from `items` in their order or their members. */
  isOutdated: boolean;
  reset: () => void;
}

/**
 * While `isHeld`, every row keeps its index: new items are appended, and one that leaves keeps its
 * space. With `hasMore`, an item that is missing from the end has only moved to the next page.
 */
export function useStableRows<Item extends { id: string }>(
  items: Item[],
  isHeld: boolean,
  hasMore = false,
): StableRows<Item> {
  const [shown, setShown] = useState(items);
  const itemsById = new Map(items.map((item) => [item.id, item]));
  const heldItems = isHeld ? shown.map((item) => itemsById.get(item.id) ?? item) : [];
  const heldIds = new Set(heldItems.map(({ id }) => id));
  const merged = [...heldItems, ...items.filter(({ id }) => !heldIds.has(id))];
  if (merged.length !== shown.length || merged.some((item, index) => item !== shown[index]))
    setShown(merged);

  const endIndex = hasMore ? merged.findIndex(({ id }) => id === items.at(-1)?.id) : Infinity;
  return {
    rows: merged.map((item, index) => ({
      item,
      hasLeft: !itemsById.has(item.id) && index < endIndex,
    })),
    isOutdated: merged.some((item, index) => item !== items[index]),
    reset: () => setShown(items),
  };
}
