/** Calls `onVisible` when `element` is within `rootMargin` of the viewport. Returns a ref callback's cleanup. */
export function observeVisibility(
  element: Element | null,
  onVisible: () => void,
  rootMargin = "0px",
): () => void {
  const observer = new IntersectionObserver(
    (entries) => entries.some(({ isIntersecting }) => isIntersecting) && onVisible(),
    { rootMargin },
  );
  if (element) observer.observe(element);
  return () => observer.disconnect();
}
