import { type RefObject, useLayoutEffect } from "react";

/** After each render, moves the focus from a disabled button inside `containerRef` to `selector`. */
export function useFocusRecovery(
  containerRef: RefObject<HTMLElement | null>,
  selector: string,
): void {
  useLayoutEffect(() => {
    const container = containerRef.current;
    if (container?.contains(document.activeElement) && document.activeElement?.matches(":disabled"))
      container.querySelector<HTMLElement>(selector)?.focus({ preventScroll: true });
  });
}
