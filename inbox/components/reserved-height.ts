import { type RefObject, useLayoutEffect, useRef } from "react";

/**
 * Keeps the CSS variable `property` equal to the height of a fixed element. The page reserves that
 * height, so that all content can be scrolled clear of the element.
 */
export function useReservedHeight(property: string): RefObject<HTMLDivElement | null> {
  const elementRef = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const element = elementRef.current as HTMLDivElement;
    const { style } = document.documentElement;
    const observer = new ResizeObserver(() =>
      style.setProperty(property, `${element.offsetHeight}px`),
    );
    observer.observe(element);
    return () => {
      observer.disconnect();
      style.removeProperty(property);
    };
  }, [property]);
  return elementRef;
}
