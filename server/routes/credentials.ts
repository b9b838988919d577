import { z } from "zod";
import { IssuedToken, Token, TokenRequest } from "../../domain/api/queries.ts";
import { Principal, PublicKey } from "../../domain/principal.ts";
import { getPrincipal, issueToken, listTokens, putKey, revokeToken } from "../../ledger/index.ts";
import type { Api } from "../api.ts";

export function addCredentialRoutes(api: Api): void {
  const { ledger } = api.services;

  api.addRoute({
    method: "POST",
    path: "/v1/principals/{id}/tokens",
    summary: "Issue a token",
    isAdminOnly: true,
    body: TokenRequest,
    reply: IssuedToken,
    handle: ({ viewer, params, body }) => issueToken(ledger, viewer.id, params.id, body),
  });

  api.addRoute({
    method: "GET",
    path: "/v1/principals/{id}/tokens",
    summary: "List a principal's tokens",
    isAdminOnly: true,
    reply: z.object({ tokens: z.array(Token) }),
    handle: async ({ params }) => ({
      tokens: await listTokens(ledger, (await getPrincipal(ledger, params.id)).id),
    }),
  });

  api.addRoute({
    method: "DELETE",
    path: "/v1/principals/{id}/tokens/{token}",
    summary: "Revoke a token, by its ID",
    isAdminOnly: true,
    reply: z.object({}),
    handle: ({ viewer, params }) =>
      revokeToken(ledger, viewer.id, params.id, params.token).then(() => ({})),
  });

  api.addRoute({
    method: "PUT",
    path: "/v1/principals/{id}/keys/{key}",
    summary: "Register a public key for signed decisions: an Ed25519 or P-256 JWK",
    isAdminOnly: true,
    body: PublicKey,
    reply: Principal,
    handle: ({ viewer, params, body }) => putKey(ledger, viewer.id, params.id, params.key, body),
  });

  api.addRoute({
    method: "DELETE",
    path: "/v1/principals/{id}/keys/{key}",
    summary: "Revoke a key",
    isAdminOnly: true,
    reply: Principal,
    handle: ({ viewer, params }) => putKey(ledger, viewer.id, params.id, params.key, undefined),
  });
}
