import { type CookieSerializeOptions, fastifyCookie } from "@fastify/cookie";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { assertAllowed } from "../../domain/policy/access.ts";
import { Problem } from "../../domain/problem.ts";
import { parseDurationMs } from "../../domain/values.ts";
import { findTokenHolder, issueToken, type Ledger, revokeToken } from "../../ledger/index.ts";
import type { Services } from "../services.ts";

export type TokenHolder = NonNullable<Awaited<ReturnType<typeof findTokenHolder>>>;

/** Browsers share cookies between the ports of a host, so the name includes the ledger ID. */
export function getCookieSettings(
  { ledger, publicUrl }: Services,
  purpose: string,
): { name: string; options: CookieSerializeOptions } {
  const secure = /^https:/i.test(publicUrl ?? "");
  return {
    name: `${secure ? "__Host-" : ""}countersign-${purpose}-${ledger.id.slice(0, 8)}`,
    options: { httpOnly: true, sameSite: "lax", path: "/", secure },
  };
}

export function getSessionToken(services: Services, request: FastifyRequest): string | undefined {
  return fastifyCookie.parse(request.headers.cookie ?? "")[
    getCookieSettings(services, "session").name
  ];
}

/** Browsers send Sec-Fetch-Site only to https and loopback URLs; otherwise this checks Origin. */
export function assertSameOrigin({ publicUrl }: Services, { headers }: FastifyRequest): void {
  const { origin, host, "sec-fetch-site": fetchSite } = headers;
  const allowedOrigins = [undefined, `http://${host}`, publicUrl && new URL(publicUrl).origin];
  assertAllowed(
    fetchSite ? fetchSite === "same-origin" : allowedOrigins.includes(origin),
    "The request comes from another site's page.",
  );
}

/** CSRF check: another site can make a browser send the cookie, but not this header. */
export function assertInboxRequest(services: Services, request: FastifyRequest): void {
  assertAllowed(
    request.headers["x-countersign-inbox"] === "1",
    "A request that is signed in by cookie must carry X-Countersign-Inbox: 1.",
  );
  assertSameOrigin(services, request);
}

/** Revokes the token. Returns false if another call revoked it first. */
export async function consumeToken(
  ledger: Ledger,
  { principal, tokenId }: TokenHolder,
): Promise<boolean> {
  try {
    await revokeToken(ledger, principal.id, principal.id, tokenId);
    return true;
  } catch (error) {
    if (error instanceof Problem && error.code === "not-found") return false;
    throw error;
  }
}

async function endSession(services: Services, request: FastifyRequest): Promise<void> {
  const token = getSessionToken(services, request);
  const holder = token && (await findTokenHolder(services.ledger, token, "session"));
  if (holder) await consumeToken(services.ledger, holder);
}

export async function startSession(
  services: Services,
  reply: FastifyReply,
  principal: string,
  lifetime: string,
): Promise<void> {
  await endSession(services, reply.request);
  const { token } = await issueToken(services.ledger, principal, principal, {
    purpose: "session",
    lasts: lifetime,
  });
  const { name, options } = getCookieSettings(services, "session");
  reply.setCookie(name, token, { ...options, maxAge: Math.ceil(parseDurationMs(lifetime) / 1000) });
}

export function addSignOutRoute(app: FastifyInstance, services: Services): void {
  app.post("/auth/sign-out", async (request, reply) => {
    assertInboxRequest(services, request);
    await endSession(services, request);
    const { name, options } = getCookieSettings(services, "session");
    reply.clearCookie(name, options);
    return {};
  });
}
