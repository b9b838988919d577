import type { MouseEvent } from "react";

/** A click this close to the previous one, in CSS pixels and in time, repeats it. */
const repeatClickLimits = { distance: 12, intervalMs: 2000 };

let lastPointerDown: PointerEvent | undefined;
/** What the first of the current series of repeated clicks was aimed at. */
let aimedTarget: EventTarget | null = null;

function isRepeat(event: PointerEvent, previous: PointerEvent | undefined): boolean {
  if (!previous || event.timeStamp - previous.timeStamp > repeatClickLimits.intervalMs)
    return false;
  const distance = Math.hypot(event.clientX - previous.clientX, event.clientY - previous.clientY);
  return distance < repeatClickLimits.distance;
}

addEventListener(
  "pointerdown",
  (event) => {
    if (!isRepeat(event, lastPointerDown)) aimedTarget = event.target;
    lastPointerDown = event;
  },
  { capture: true },
);
addEventListener("keydown", () => (lastPointerDown = undefined), { capture: true });

/** Whether a second click at the position of the last one would hit `element`. */
export function isUnderPointer(element: Element | null): boolean {
  if (!element || !lastPointerDown) return false;
  const { clientX, clientY } = lastPointerDown;
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return clientX > left && clientX < right && clientY > top && clientY < bottom;
}

/** Whether the last input was a tap. Focusing a text box would then open the on-screen keyboard. */
export function isTouchInput(): boolean {
  return lastPointerDown?.pointerType === "touch";
}

/**
 * Whether a click was meant for the button that it hit. The second half of a double click is not,
 * nor is the repeat of a click on something that has since gone, such as a dialog's Cancel.
 */
export function isDeliberateClick({ detail, currentTarget }: MouseEvent): boolean {
  // `detail` is the click count, and 0 for a click made with the keyboard.
  if (detail === 0 || !lastPointerDown) return true;
  const isRepeatOfOtherClick =
    aimedTarget !== lastPointerDown.target && !currentTarget.contains(aimedTarget as Node);
  return detail === 1 && !isRepeatOfOtherClick;
}
