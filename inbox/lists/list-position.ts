import { getReviewPath, navigateTo } from "../shell/router.tsx";

interface ListPosition {
  id: string;
  index: number;
  /** The row's distance from the top of the viewport, in pixels. */
  top: number;
}

/** The list that the open review was chosen from. */
let origin: { url: string; ids: string[]; position: ListPosition } | undefined;

export function listRowElements(container: ParentNode = document): HTMLElement[] {
  return [...container.querySelectorAll<HTMLElement>("[data-row]:not(.has-left *)")];
}

/** Stores the position in the history entry, so that Back returns to it. */
export function savePosition(list: HTMLElement, row: HTMLElement): void {
  const ids = listRowElements(list).map(({ dataset }) => dataset.row as string);
  const id = row.dataset.row as string;
  const position = { id, index: ids.indexOf(id), top: row.getBoundingClientRect().top };
  history.replaceState({ position }, "");
  origin = { url: location.href, ids, position };
}

/** Focuses the row that was opened or, if it has left the list, the one that has its index now. */
export function restorePosition(list: HTMLElement): void {
  const position: ListPosition | undefined = history.state?.position;
  if (!position) return;
  const rows = listRowElements(list);
  const row =
    rows.find(({ dataset }) => dataset.row === position.id) ?? rows[position.index] ?? rows.at(-1);
  row?.focus({ preventScroll: true });
  if (row) scrollBy(0, row.getBoundingClientRect().top - position.top);
}

export function returnToList(): void {
  navigateTo(origin?.url ?? "/");
  history.replaceState({ position: origin?.position }, "");
}

/** Opens the review that is `offset` rows from the open one, in the list that it was chosen from. */
export function openAdjacentReview(offset: number): void {
  const currentIndex = origin?.ids.map(getReviewPath).indexOf(location.pathname) ?? -1;
  const index = currentIndex + offset;
  const id = origin?.ids[index];
  if (!origin || currentIndex < 0 || !id) return;
  origin.position = { ...origin.position, id, index };
  navigateTo(getReviewPath(id));
}
