import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useEffect, useRef } from "react";
import { countersign } from "../api.ts";
import { Notice } from "../components/feedback.tsx";
import { Icon } from "../components/icon.tsx";
import { useQueue } from "../lists/queue.ts";
import { isOperator, mayReadHistory, useIdentity } from "./identity.ts";
import { useLiveUpdates } from "./live-updates.ts";
import { Link, useUrl } from "./router.tsx";
import { Shortcuts } from "./shortcuts.tsx";

export function Brand(): ReactNode {
  return (
    <span className="brand">
      <Icon name="brand" />
      Countersign
    </span>
  );
}

export function Layout({ children }: { children: ReactNode }): ReactNode {
  const { principal } = useIdentity();
  const { pathname } = useUrl();
  const isConnected = useLiveUpdates();
  const queueCount = useQueue().query.data?.count;
  const signOut = useMutation({
    mutationFn: () => countersign.transport.request("POST", "/auth/sign-out", { body: {} }),
    onSuccess: () => location.assign("/sign-in"),
  });
  const mainRef = useRef<HTMLElement>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: focus moves to <main> whenever `pathname` changes
  useEffect(() => {
    signOut.reset();
    // A list may have focused the row that the reader returns to.
    if (!mainRef.current?.contains(document.activeElement))
      mainRef.current?.focus({ preventScroll: true });
  }, [pathname]);

  const renderTab = (href: string, shortcutKey: string, label: ReactNode): ReactNode => (
    <Link
      href={href}
      aria-keyshortcuts={shortcutKey}
      aria-current={pathname.split("/")[1] === href.split("/")[1] ? "page" : undefined}
    >
      {label}
    </Link>
  );
  const countBadge = queueCount ? (
    <span className="count">{queueCount.toLocaleString("en")}</span>
  ) : null;
  return (
    <>
      <header className="app-header">
        <Brand />
        <nav aria-label="Pages">
          {renderTab("/", "1", <>Your turn {countBadge}</>)}
          {renderTab("/all", "2", "All reviews")}
          {isOperator(principal) && renderTab("/operations", "3", "Operations")}
          {mayReadHistory(principal) && renderTab("/history/roles", "4", "History")}
        </nav>
        <div className="account">
          <Shortcuts />
          <bdi title={principal.roles.join(", ")}>{principal.name ?? principal.id}</bdi>
          <button type="button" className="subtle" onClick={() => signOut.mutate()}>
            Sign out
          </button>
        </div>
      </header>
      <div role="status" className="offline" hidden={isConnected}>
        <Icon name="offline" />
        <span>
          <b>No connection.</b> What you see may be out of date. Trying again…
        </span>
      </div>
      <main key={pathname} ref={mainRef} tabIndex={-1}>
        {signOut.error && (
          <Notice tone="error" role="alert">
            You are still signed in. Check your connection, and sign out again.
          </Notice>
        )}
        {children}
      </main>
    </>
  );
}
