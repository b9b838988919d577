import { type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";
import type { Review } from "../../client/index.ts";
import { Icon } from "../components/icon.tsx";
import { listRowElements, restorePosition, savePosition } from "./list-position.ts";
import { useStableRows } from "./stable-rows.ts";

interface RowsProps {
  reviews: Review[];
  renderReview: (review: Review) => ReactNode;
  empty: ReactNode;
  isBusy?: boolean;
  /** Absent on the last page. */
  loadMore?: () => unknown;
}

/** A list whose rows stay still under the pointer, and that keeps the keyboard's position. */
export function Rows({ reviews, renderReview, empty, isBusy, loadMore }: RowsProps): ReactNode {
  const listRef = useRef<HTMLUListElement>(null);
  const focusedIndex = useRef<number>(undefined);
  const [isHovered, setHovered] = useState(false);
  // A finger gives no notice of where it is about to tap.
  const isHeld = isHovered || matchMedia("(pointer: coarse)").matches;
  const { rows, isOutdated, reset } = useStableRows(reviews, isHeld, Boolean(loadMore));
  const isEmpty = rows.every(({ hasLeft }) => hasLeft);

  useLayoutEffect(() => {
    if (listRef.current) restorePosition(listRef.current);
  }, []);
  // When the focused row leaves, the row that has its index takes the focus.
  useLayoutEffect(() => {
    if (!listRef.current || focusedIndex.current === undefined) return;
    const elements = listRowElements(listRef.current);
    const index = elements.indexOf(document.activeElement as HTMLElement);
    if (index >= 0) focusedIndex.current = index;
    else (elements[focusedIndex.current] ?? elements.at(-1))?.focus({ preventScroll: true });
  });

  if (isEmpty) return empty;
  return (
    <>
      <ul
        ref={listRef}
        className="card review-rows"
        aria-busy={isBusy}
        onPointerMove={() => setHovered(true)}
        onPointerEnter={() => setHovered(true)}
        onPointerLeave={() => setHovered(false)}
        onFocus={({ currentTarget, target }) => {
          const index = listRowElements(currentTarget).indexOf(target);
          focusedIndex.current = index < 0 ? undefined : index;
        }}
        onBlur={() => {
          focusedIndex.current = undefined;
        }}
        onClickCapture={({ currentTarget, target }) => {
          const row = (target as Element).closest<HTMLElement>("[data-row]");
          if (row) savePosition(currentTarget, row);
        }}
      >
        {rows.map(({ item, hasLeft }) => (
          <li key={item.id} className={hasLeft ? "has-left" : undefined}>
            {renderReview(item)}
            {hasLeft && <p className="left-message">This review has left the list.</p>}
          </li>
        ))}
      </ul>
      {loadMore && <LoadMoreButton key={reviews.length} loadMore={loadMore} />}
      {isOutdated && (
        <button type="button" className="primary update-list" aria-keyshortcuts="." onClick={reset}>
          <Icon name="refresh" /> The list has changed. Update
        </button>
      )}
    </>
  );
}

/** Presses itself shortly before it scrolls into view. */
function LoadMoreButton({ loadMore }: { loadMore: () => unknown }): ReactNode {
  const buttonRef = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    const button = buttonRef.current as HTMLButtonElement;
    const observer = new IntersectionObserver(
      (entries) => entries.some(({ isIntersecting }) => isIntersecting) && button.click(),
      { rootMargin: "800px" },
    );
    observer.observe(button);
    return () => observer.disconnect();
  }, []);
  return (
    <button ref={buttonRef} type="button" className="load-more" onClick={() => loadMore()}>
      Show more
    </button>
  );
}
