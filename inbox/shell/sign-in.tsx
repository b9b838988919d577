import { useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect, useMemo, useRef } from "react";
import { hasErrorCode } from "../../client/error.ts";
import type { Principal } from "../../client/index.ts";
import { countersign } from "../api.ts";
import { Notice, RequestError } from "../components/feedback.tsx";
import { InlineText } from "../content/text.tsx";
import { Brand } from "./layout.tsx";
import { getReturnUrl, resumeUrl, saveReturnUrl } from "./return-url.ts";
import { useDocumentTitle, useUrl } from "./router.tsx";
import { SignInMethods } from "./sign-in-methods.tsx";

type Person = Pick<Principal, "id" | "name">;

interface SignInProps {
  /** Whoever is already signed in. */
  principal?: Person;
  returnUrl: string;
}

const errorMessages = new Map([
  ["denied", "Signing in was refused or cancelled."],
  ["expired", "That took too long, or began in another browser. Try again."],
  ["unavailable", "Your organisation's sign-in cannot be reached. Try again later."],
  ["no-access", "That account has no role here. Use another, or ask your administrator."],
  [
    "conflict",
    "That account's address is already in use here. Use another account, or ask your administrator to connect this one.",
  ],
  ["revoked", "An administrator has taken that account's access away."],
]);

export function SignIn({ principal }: { principal?: Person }): ReactNode {
  const { href, origin, pathname, hash, searchParams } = useUrl();
  const token = pathname === "/sign-in" && hash.slice(1);
  const errorCode = pathname === "/sign-in" && searchParams.get("error");
  // Read once, since another tab clears it when it is signed in.
  const returnUrl = useMemo(() => getReturnUrl(new URL(href)), [href]);
  useEffect(() => {
    if (returnUrl !== `${origin}/` && returnUrl !== resumeUrl) saveReturnUrl(returnUrl);
  }, [returnUrl, origin]);
  useDocumentTitle("Sign in");

  if (principal && href === resumeUrl)
    return (
      <SignInCard title="You are signed in">
        <p>Close this tab, and continue in the one where you were typing.</p>
        <a className="button" href="/">
          Go to your reviews
        </a>
      </SignInCard>
    );
  return (
    <SignInCard title="Sign in to review">
      {errorCode && (
        <Notice tone="error" role="alert">
          {errorMessages.get(errorCode) ??
            "Signing in did not work. Try again, or ask your administrator."}
        </Notice>
      )}
      {token ? (
        <LinkSignIn key={token} token={token} principal={principal} returnUrl={returnUrl} />
      ) : (
        <SignInChoices principal={principal} returnUrl={returnUrl} />
      )}
    </SignInCard>
  );
}

/** Covers a page that holds unsent text, which leaving the page to sign in would discard. */
export function SessionEndedDialog({ principal }: { principal: Person }): ReactNode {
  const dialogRef = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    dialogRef.current?.showModal();
    saveReturnUrl(resumeUrl);
  }, []);
  return (
    <dialog
      ref={dialogRef}
      className="session-ended"
      aria-label="Session ended"
      closedby="none"
      // Safari does not support `closedby`.
      onClose={({ currentTarget }) => currentTarget.showModal()}
      // Keeps keyboard shortcuts from acting on the covered page.
      onKeyDown={(event) => event.stopPropagation()}
    >
      <SignInCard title="Session ended">
        <p>
          What you typed is kept in this tab. Sign in again as <PersonName person={principal} /> to
          continue.
        </p>
        <SignInMethods returnUrl={resumeUrl} opensNewTab />
      </SignInCard>
    </dialog>
  );
}

function SignInCard({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <main className="sign-in">
      <Brand />
      <div className="card card-body stack">
        <h1>{title}</h1>
        {children}
      </div>
      <p className="muted">See exactly what you approve.</p>
    </main>
  );
}

function PersonName({ person: { id, name = id } }: { person: Person }): ReactNode {
  return (
    <b>
      <InlineText text={name} />
    </b>
  );
}

function SignInChoices({ principal, returnUrl }: SignInProps): ReactNode {
  return (
    <>
      {principal && (
        <>
          <p>
            You are signed in as <PersonName person={principal} />.
          </p>
          <a className="button primary" href={returnUrl}>
            Continue
          </a>
        </>
      )}
      <SignInMethods returnUrl={returnUrl} isSignedIn={Boolean(principal)} />
    </>
  );
}

/** Requires a click, so that a mail scanner that opens the link does not consume `token`. */
function LinkSignIn({ token, principal, returnUrl }: SignInProps & { token: string }): ReactNode {
  const postToken = (path: string): Promise<Person> =>
    countersign.transport.request("POST", path, { body: { token }, retries: 0 });
  const previewQuery = useQuery({
    queryKey: ["link", token],
    queryFn: () => postToken("/auth/link/preview"),
  });
  const signInMutation = useMutation({
    mutationFn: () => postToken("/auth/link"),
    onSuccess: () => location.replace(returnUrl),
  });
  const isInvalid = [previewQuery.error, signInMutation.error].some(
    (error) => hasErrorCode(error, "unauthenticated") || hasErrorCode(error, "rate-limited"),
  );
  if (isInvalid || previewQuery.error)
    return (
      <>
        {isInvalid ? (
          <Notice tone={principal ? "info" : "warning"} role="status">
            This link has been used or has expired. Each link works once.
          </Notice>
        ) : (
          <RequestError error={previewQuery.error} />
        )}
        <SignInChoices principal={principal} returnUrl={returnUrl} />
      </>
    );
  if (!previewQuery.data) return <p className="muted">Checking your link…</p>;
  return (
    <>
      <p>
        This link is for <PersonName person={previewQuery.data} />. It works once.
      </p>
      {principal && principal.id !== previewQuery.data.id && (
        <p>
          Using it signs <PersonName person={principal} /> out.
        </p>
      )}
      <RequestError error={signInMutation.error} />
      <button
        type="button"
        className="primary"
        disabled={signInMutation.isPending || signInMutation.isSuccess}
        onClick={() => signInMutation.mutate()}
      >
        Sign in
      </button>
    </>
  );
}
