import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect, useState } from "react";
import { hasErrorCode } from "../../client/error.ts";
import { countersign } from "../api.ts";
import { LoadError, Loading } from "../components/feedback.tsx";
import { hasUnsentInput } from "../review/unsent-input.ts";
import { IdentityContext } from "./identity.ts";
import { clearReturnUrl } from "./return-url.ts";
import { useUrl } from "./router.tsx";
import { SessionEndedDialog, SignIn } from "./sign-in.tsx";

/** Renders `children` for whoever is signed in, and otherwise the sign-in page. */
export function Session({ children }: { children: ReactNode }): ReactNode {
  const isSignInPage = useUrl().pathname === "/sign-in";
  const {
    data: identity,
    error,
    refetch,
  } = useQuery({
    queryKey: ["me"],
    queryFn: () =>
      countersign
        .me()
        .catch((error) => (hasErrorCode(error, "unauthenticated") ? null : Promise.reject(error))),
    // The feed does not tell a principal that its grants have changed.
    refetchInterval: 5000,
    structuralSharing: true,
  });
  // A page with unsent input outlives its session.
  const [pageIdentity, setPageIdentity] = useState(identity);
  if (identity !== pageIdentity && (identity || !hasUnsentInput())) setPageIdentity(identity);
  const isShowingPage = Boolean(identity) && !isSignInPage;
  useEffect(() => {
    if (isShowingPage) clearReturnUrl();
  }, [isShowingPage]);

  if (identity === undefined)
    return <main>{error ? <LoadError error={error} retry={refetch} /> : <Loading />}</main>;
  if (isSignInPage || !pageIdentity) return <SignIn principal={identity?.principal} />;
  return (
    // Another tab can sign in as someone else, so `key` discards the previous principal's state.
    <IdentityContext key={pageIdentity.principal.id} value={pageIdentity}>
      {children}
      {!identity && <SessionEndedDialog principal={pageIdentity.principal} />}
    </IdentityContext>
  );
}
