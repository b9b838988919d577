import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import { TokenRequest } from "../../domain/api/queries.ts";
import { validateInput } from "../../domain/api/validation.ts";
import { assertAccessUnexpired } from "../../domain/policy/access-expiry.ts";
import { Time } from "../../domain/values.ts";
import { findTokenHolder, issueToken } from "../../ledger/index.ts";
import type { Api } from "../api.ts";
import type { Services } from "../services.ts";
import { recordTokenFailure } from "./rate-limit.ts";
import { assertSameOrigin, consumeToken, startSession, type TokenHolder } from "./sessions.ts";

const defaultLinkLifetime = "24h";
/** Long, because only an administrator can issue another link. */
const sessionLifetime = "30d";
const invalidLinkMessage = "The link is unknown, expired or already used.";

const LinkRequest = z.strictObject({ token: z.string().max(200) });

export function addSignInLinkRoute(api: Api): void {
  const { ledger, publicUrl } = api.services;
  api.addRoute({
    method: "POST",
    path: "/v1/principals/{id}/links",
    summary: "Issue a one-time link that signs in to the inbox",
    isAdminOnly: true,
    body: TokenRequest,
    reply: z.object({ url: z.string(), expiresAt: Time }),
    async handle({ viewer, params, body, response: { request } }) {
      const { token, expiresAt } = await issueToken(ledger, viewer.id, params.id, {
        purpose: "link",
        lasts: body.lasts ?? defaultLinkLifetime,
      });
      const baseUrl = publicUrl ?? `${request.protocol}://${request.host}`;
      // Browsers never send the fragment, so it is not logged and a link scanner's GET cannot use
      // it.
      return { url: `${baseUrl}/sign-in#${token}`, expiresAt: expiresAt as string };
    },
  });
}

export function addLinkSignInRoutes(app: FastifyInstance, services: Services): void {
  const authenticateLink = async (request: FastifyRequest): Promise<TokenHolder> => {
    assertSameOrigin(services, request);
    const { token } = validateInput(LinkRequest, request.body ?? {});
    const holder = await findTokenHolder(services.ledger, token, "link");
    if (!holder) throw await recordTokenFailure(request, invalidLinkMessage);
    assertAccessUnexpired(holder.principal, services.ledger.now(), "forbidden");
    return holder;
  };
  const describeHolder = ({ principal: { id, name = id } }: TokenHolder): object => ({ id, name });

  app.post("/auth/link/preview", async (request) =>
    describeHolder(await authenticateLink(request)),
  );

  app.post("/auth/link", async (request, reply) => {
    const holder = await authenticateLink(request);
    if (!(await consumeToken(services.ledger, holder)))
      throw await recordTokenFailure(request, invalidLinkMessage);
    await startSession(services, reply, holder.principal.id, sessionLifetime);
    return describeHolder(holder);
  });
}
