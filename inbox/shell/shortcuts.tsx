import { type ReactNode, useEffect, useRef } from "react";
import { flushSync } from "react-dom";
import { Icon } from "../components/icon.tsx";
import { listRowElements, openAdjacentReview, returnToList } from "../lists/list-position.ts";
import { getReviewPath, navigateTo } from "./router.tsx";

const shortcutDescriptions = {
  "1 2 3 4": "Your turn, All reviews, Operations, History",
  "j k": "Next or previous review",
  Enter: "Open the review",
  u: "Back to the list",
  ".": "Update a list that has changed",
  "/": "Search all reviews",
  d: "Go to your decision",
  e: "Edit the proposal",
  c: "Compare rounds",
  r: "Comment, or reply",
  n: "Next review, once you have decided",
  Esc: "Leave a text box",
  "?": "Show this list",
};

/** Focuses and clicks the control whose `aria-keyshortcuts` is the key. No shortcut sends a decision. */
function handleKeyDown(event: KeyboardEvent): void {
  const { key, target } = event;
  if (event.metaKey || event.ctrlKey || event.altKey || !(target instanceof HTMLElement)) return;
  if (target.matches("input, textarea, select, dialog *")) {
    if (key === "Escape") target.blur();
    return;
  }
  const rowOffset = getRowOffset(key, target);
  const control = findControl(key);
  if (rowOffset) moveBetweenReviews(rowOffset, target);
  else if (control) activateControl(control);
  else if (key === "/") openSearch();
  else if (key === "u" && isReviewPage()) returnToList();
  else return;
  event.preventDefault();
}

function isReviewPage(): boolean {
  return location.pathname.startsWith(getReviewPath(""));
}

/** Arrow keys scroll the page, unless a row has the focus. */
function getRowOffset(key: string, target: HTMLElement): number | undefined {
  const arrowOffsets = { ArrowDown: 1, ArrowUp: -1, End: Infinity, Home: -Infinity };
  const offsets: Record<string, number> = {
    j: 1,
    k: -1,
    ...(target.matches("[data-row]") && arrowOffsets),
  };
  return offsets[key];
}

function moveBetweenReviews(offset: number, target: HTMLElement): void {
  if (isReviewPage()) {
    openAdjacentReview(offset);
    return;
  }
  const rows = listRowElements();
  const currentIndex = rows.findIndex((row) => row.closest("li, article")?.contains(target));
  const index =
    currentIndex < 0
      ? rows.findIndex((row) => row.getBoundingClientRect().top >= 0)
      : currentIndex + offset;
  const row = rows[Math.max(0, Math.min(index, rows.length - 1))];
  row?.focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
}

function findControl(key: string): HTMLElement | undefined {
  const controls = [
    ...document.querySelectorAll<HTMLElement>(`[aria-keyshortcuts="${CSS.escape(key)}"]`),
  ];
  return controls.find((candidate) => candidate.checkVisibility()) ?? controls[0];
}

function activateControl(control: HTMLElement): void {
  control.focus();
  control.click();
}

function openSearch(): void {
  // Renders at once, so that the next key already goes to the input.
  flushSync(() => navigateTo("/all"));
  findControl("/")?.focus();
}

export function Shortcuts(): ReactNode {
  const dialogRef = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    addEventListener("keydown", handleKeyDown);
    return () => removeEventListener("keydown", handleKeyDown);
  }, []);
  return (
    <>
      <button
        type="button"
        className="subtle wide-only"
        aria-label="Keyboard shortcuts"
        aria-keyshortcuts="?"
        onClick={() => dialogRef.current?.showModal()}
      >
        <Icon name="keyboard" />
      </button>
      <dialog ref={dialogRef} className="card shortcuts" aria-label="Keyboard shortcuts">
        <form method="dialog" className="card-head">
          <h2>Keyboard shortcuts</h2>
          <button type="submit" className="subtle">
            Close
          </button>
        </form>
        <dl className="card-body">
          {Object.entries(shortcutDescriptions).map(([keyNames, description]) => (
            <div key={keyNames}>
              <dt>{description}</dt>
              <dd>
                {keyNames.split(" ").map((name) => (
                  <kbd key={name}>{name}</kbd>
                ))}
              </dd>
            </div>
          ))}
        </dl>
      </dialog>
    </>
  );
}
