import { type ComponentProps, type ReactNode, useEffect, useSyncExternalStore } from "react";

function subscribeToHistory(onChange: () => void): () => void {
  addEventListener("popstate", onChange);
  return () => removeEventListener("popstate", onChange);
}

export function useUrl(): URL {
  return new URL(useSyncExternalStore(subscribeToHistory, () => location.href));
}

export function navigateTo(
  url: string,
  historyMethod: "pushState" | "replaceState" = "pushState",
): void {
  history[historyMethod](null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
  if (historyMethod === "pushState") scrollTo(0, 0);
}

export function Link({ href, ...props }: ComponentProps<"a"> & { href: string }): ReactNode {
  return (
    <a
      {...props}
      href={href}
      onClick={(event) => {
        if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
        event.preventDefault();
        navigateTo(href);
      }}
    />
  );
}

export function getReviewPath(id: string): string {
  return `/reviews/${encodeURIComponent(id)}`;
}

export function getFilterPath(name: string, value: string): string {
  return `/all?${new URLSearchParams({ [name]: value })}`;
}

export function useDocumentTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Countersign`;
  }, [title]);
}
