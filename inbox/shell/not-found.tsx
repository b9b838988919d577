import type { ReactNode } from "react";
import { EmptyState } from "../components/feedback.tsx";
import { InlineText } from "../content/text.tsx";
import { useIdentity } from "./identity.ts";
import { Link, useDocumentTitle } from "./router.tsx";

export function NotFound({ title, children }: { title: string; children: ReactNode }): ReactNode {
  const { id, name = id } = useIdentity().principal;
  useDocumentTitle(title);
  return (
    <EmptyState icon="search" title={title}>
      <p>{children}</p>
      <Link className="button" href="/">
        Go to your reviews
      </Link>
      <p>
        You are signed in as <InlineText text={name} />.{" "}
        <Link href={`/sign-in?${new URLSearchParams({ next: location.href })}`}>
          Switch account
        </Link>
      </p>
    </EmptyState>
  );
}
