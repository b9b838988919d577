import { isUnderPointer } from "./pointer.ts";

/** Opens `dialog`, lower than usual if its `.dialog-buttons` would be under the opening click. */
export function showDialog(dialog: HTMLDialogElement | null): void {
  if (!dialog) return;
  dialog.classList.remove("lowered");
  dialog.showModal();
  dialog.classList.toggle("lowered", isUnderPointer(dialog.querySelector(".dialog-buttons")));
}
