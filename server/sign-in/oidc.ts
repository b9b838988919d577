import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { AuthorizationResponseError } from "openid-client";
import { z } from "zod";
import { ProvisioningError, provisionPrincipal } from "../../ledger/index.ts";
import type { Services } from "../services.ts";
import type { ProviderAccount } from "./oidc-claims.ts";
import { Challenge, callbackPath, OidcClient, ProviderUnavailableError } from "./oidc-client.ts";
import type { OidcSettings } from "./oidc-settings.ts";
import { getCookieSettings, startSession } from "./sessions.ts";

/** Stored in a cookie, so that any server can complete a sign-in that another started. */
const PendingSignIn = Challenge.extend({ next: z.string() });
const signInTimeoutSeconds = 600;
/** Each tab has its own cookie, and together they must fit in a proxy's header limit. */
const maxPendingSignIns = 5;
const maxNextUrlLength = 1000;

export function addOidcSignInRoutes(
  app: FastifyInstance,
  services: Services,
  settings: OidcSettings,
): void {
  const { publicUrl, ACCESS_LASTS, SESSION_LASTS } = settings;
  const oidcClient = new OidcClient(settings);
  const { name: cookiePrefix, options: cookieOptions } = getCookieSettings(services, "oidc");
  const getCookieName = (state: string): string => `${cookiePrefix}-${state.slice(0, 12)}`;
  const getRequestUrl = (request: FastifyRequest): URL => new URL(request.url, publicUrl);
  const redirectWithError = (reply: FastifyReply, code: string, nextUrl?: string): FastifyReply => {
    const query = new URLSearchParams({ error: code, ...(nextUrl && { next: nextUrl }) });
    return reply.redirect(`${publicUrl}/sign-in?${query}`, 303);
  };
  const logFailure = (error: unknown, account?: ProviderAccount): string => {
    const { code, cause } = classifyError(error as Error);
    services.log.warn({ code, cause, ...getLogFields(account) }, "OpenID sign-in failed");
    return code;
  };

  app.get("/auth/oidc", async (request, reply) => {
    const { searchParams } = getRequestUrl(request);
    const next = resolveNextUrl(searchParams.get("next") ?? "/", publicUrl);
    try {
      const { url, challenge } = await oidcClient.startAuthorization(searchParams.has("switch"));
      // Browsers send the oldest cookie first.
      const pendingNames = Object.keys(request.cookies).filter((name) =>
        name.startsWith(cookiePrefix),
      );
      for (const name of pendingNames.slice(0, 1 - maxPendingSignIns))
        reply.clearCookie(name, cookieOptions);
      const cookieValue = String(new URLSearchParams({ ...challenge, next }));
      reply.setCookie(getCookieName(challenge.state), cookieValue, {
        ...cookieOptions,
        maxAge: signInTimeoutSeconds,
      });
      return reply.redirect(url.href, 303);
    } catch (error) {
      return redirectWithError(reply, logFailure(error), next);
    }
  });

  // Not rate-limited: only the provider can tell a valid code from an invalid one, and everybody
  // behind a proxy can share one address.
  app.get(callbackPath, { exposeHeadRoute: false }, async (request, reply) => {
    const { search, searchParams } = getRequestUrl(request);
    const state = searchParams.get("state") ?? "";
    const cookieFields = new URLSearchParams(request.cookies[getCookieName(state)]);
    const pendingSignIn = PendingSignIn.safeParse(Object.fromEntries(cookieFields)).data;
    if (pendingSignIn?.state !== state) return redirectWithError(reply, "expired");
    reply.clearCookie(getCookieName(state), cookieOptions);
    const nextUrl = resolveNextUrl(pendingSignIn.next, publicUrl);

    let account: ProviderAccount | undefined;
    try {
      account = await oidcClient.completeAuthorization(search, pendingSignIn);
      const { id, roles } = await provisionPrincipal(services.ledger, account, ACCESS_LASTS);
      await startSession(services, reply, id, SESSION_LASTS);
      services.log.info({ principal: id, roles, ...getLogFields(account) }, "OpenID sign-in");
      return reply.redirect(nextUrl, 303);
    } catch (error) {
      return redirectWithError(reply, logFailure(error, account), nextUrl);
    }
  });
}

/** `groups` is null if the provider sent no such claim. */
function getLogFields(account: ProviderAccount | undefined): object | undefined {
  if (!account) return undefined;
  const { subject, email, isEmailVerified, groups = null } = account;
  return { subject, email, isEmailVerified, groups };
}

/** Returns an absolute URL: a browser would resolve a path such as `//host` to another origin. */
function resolveNextUrl(next: string, publicUrl: string): string {
  const homeUrl = new URL("/", publicUrl);
  const { href, pathname } = URL.canParse(next, publicUrl) ? new URL(next, publicUrl) : homeUrl;
  const isInboxPage = href.startsWith(homeUrl.href) && !pathname.startsWith("/auth/");
  return isInboxPage && href.length <= maxNextUrlLength ? href : homeUrl.href;
}

/** Returns only messages: the error objects contain the provider's tokens and claims. */
function classifyError(error: Error & { error?: string; error_description?: string }): {
  code: string;
  cause: string;
} {
  const innerError = error.cause instanceof Error ? error.cause : undefined;
  const cause = [error.message, innerError?.message, error.error, error.error_description]
    .filter(Boolean)
    .join(": ");
  if (error instanceof ProvisioningError) return { code: error.code, cause };
  if (innerError instanceof ProviderUnavailableError)
    return { code: "unavailable", cause: innerError.message };
  const isDenied = error instanceof AuthorizationResponseError && error.error === "access_denied";
  return { code: isDenied ? "denied" : "failed", cause: cause.slice(0, 500) };
}
