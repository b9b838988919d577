import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { countersign } from "../api.ts";
import { RequestError } from "../components/feedback.tsx";
import { saveReturnUrl } from "./return-url.ts";

interface SignInMethodsProps {
  returnUrl: string;
  isSignedIn?: boolean;
  opensNewTab?: boolean;
}

/** The provider's buttons or, without a provider, how to get a link. */
export function SignInMethods({
  returnUrl,
  isSignedIn,
  opensNewTab,
}: SignInMethodsProps): ReactNode {
  const { data, error } = useQuery({
    queryKey: ["methods"],
    queryFn: () => countersign.transport.request<{ oidc: boolean }>("GET", "/auth/methods"),
  });
  if (!data) return <RequestError error={error} />;
  if (!data.oidc)
    return isSignedIn ? (
      <p className="muted">To use another account, open its sign-in link.</p>
    ) : (
      <p>
        Open the sign-in link that you were sent{opensNewTab && " in another tab"}, or ask your
        administrator for a new one.
      </p>
    );

  const renderButton = (className: string, query: object, label: string): ReactNode => (
    <a
      className={className}
      href={`/auth/oidc?${new URLSearchParams({ next: returnUrl, ...query })}`}
      target={opensNewTab ? "_blank" : undefined}
      onClick={() => saveReturnUrl(returnUrl)}
    >
      {label}
    </a>
  );
  return (
    <>
      {!isSignedIn && renderButton("button primary", {}, "Sign in with your organisation")}
      {renderButton("button", { switch: "1" }, "Use another account")}
    </>
  );
}
