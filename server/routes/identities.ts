import { z } from "zod";
import { AccountSubject, connectAccount, disconnectAccount } from "../../ledger/index.ts";
import type { Api } from "../api.ts";
import type { OidcSettings } from "../sign-in/oidc-settings.ts";

export function addIdentityRoutes(api: Api, settings: OidcSettings | undefined): void {
  const { ledger } = api.services;
  const path = "/v1/principals/{id}/identity";

  // Also without a provider, since that is when a person can no longer renew their access.
  api.addRoute({
    method: "DELETE",
    path,
    summary: "Disconnect a principal's OpenID account, so that its access no longer expires",
    isAdminOnly: true,
    reply: z.object({}),
    handle: ({ viewer, params }) =>
      disconnectAccount(ledger, viewer.id, params.id).then(() => ({})),
  });

  if (!settings) return;
  const { ISSUER: issuer, ACCESS_LASTS } = settings;
  api.addRoute({
    method: "PUT",
    path,
    summary: "Link an OpenID account to a principal",
    isAdminOnly: true,
    body: z.strictObject({ subject: AccountSubject }),
    reply: z.object({ issuer: z.string(), subject: AccountSubject }),
    async handle({ viewer, params: { id }, body: { subject } }) {
      await connectAccount(ledger, viewer.id, id, { issuer, subject }, ACCESS_LASTS);
      return { issuer, subject };
    },
  });
}
