// The page to open after signing in. It is in `localStorage` because a one-time link opens in
// another tab, and a sign-in at the provider can outlast its cookie.

const storageKey = "return-url";
/** The default lifetime of a one-time link. */
const maxAgeMs = 86_400_000;

/** Tells a person who has signed in that their unsent text is in the original tab. */
export const resumeUrl = new URL("/sign-in?resume", location.origin).href;

export function saveReturnUrl(url: string): void {
  localStorage.setItem(storageKey, JSON.stringify({ url, savedAt: Date.now() }));
}

export function clearReturnUrl(): void {
  localStorage.removeItem(storageKey);
}

/** The current page or, on the sign-in page, its `next` or the saved page. Always of this origin. */
export function getReturnUrl({ href, origin, pathname, searchParams }: URL): string {
  if (pathname !== "/sign-in") return href;
  const saved = JSON.parse(localStorage.getItem(storageKey) ?? "{}");
  const savedUrl = Date.now() - saved.savedAt < maxAgeMs ? saved.url : "/";
  const url = URL.parse(searchParams.get("next") ?? savedUrl, origin)?.href;
  return url?.startsWith(`${origin}/`) ? url : `${origin}/`;
}
