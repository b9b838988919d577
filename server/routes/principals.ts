import { z } from "zod";
import { Identity } from "../../domain/api/queries.ts";
import { Grants, Principal } from "../../domain/principal.ts";
import { Id } from "../../domain/values.ts";
import {
  getPrincipal,
  listPrincipals,
  putPrincipal,
  readCurrentConfiguration,
  revokePrincipal,
} from "../../ledger/index.ts";
import type { Api } from "../api.ts";

export function addPrincipalRoutes(api: Api): void {
  const { ledger, temporal, temporalUiUrl, publicUrl } = api.services;
  const path = "/v1/principals/{id}";

  api.addRoute({
    method: "GET",
    path: "/v1/me",
    summary: "Read your own principal, with its grants and delegations, and the ledger's ID",
    reply: Identity,
    handle: async ({ viewer }) => ({
      // The delegators' grants are not the viewer's to read.
      principal: { ...viewer, delegators: undefined },
      ledger: ledger.id,
      temporal: { namespace: (await temporal).options.namespace, uiUrl: temporalUiUrl },
      publicUrl,
      allowsDelegation:
        Object.values((await readCurrentConfiguration(ledger)).policies).some(
          ({ delegateRoles }) => delegateRoles,
        ) || undefined,
    }),
  });

  api.addRoute({
    method: "GET",
    path: "/v1/principals",
    summary: "List principals",
    isAdminOnly: true,
    allowsAuditors: true,
    query: z.strictObject({ after: Id.optional() }),
    reply: z.object({ principals: z.array(Principal), next: Id.nullable() }),
    handle: ({ query }) => listPrincipals(ledger, query.after),
  });

  api.addRoute({
    method: "GET",
    path,
    summary: "Read a principal",
    isAdminOnly: true,
    allowsAuditors: true,
    reply: Principal,
    handle: ({ params }) => getPrincipal(ledger, params.id),
  });

  api.addRoute({
    method: "PUT",
    path,
    summary:
      "Create a principal, or replace its grants. With `version`, it answers 409 unless the principal is at that version; 0 means a new one",
    isAdminOnly: true,
    query: z.strictObject({
      version: z
        .string()
        .regex(/^\d{1,15}$/, "must be a non-negative integer")
        .transform(Number)
        .pipe(z.int())
        .optional(),
    }),
    body: Grants,
    reply: Principal,
    handle: ({ viewer, params, query, body }) =>
      putPrincipal(ledger, viewer.id, params.id, body, query.version),
  });

  api.addRoute({
    method: "DELETE",
    path,
    summary: "Revoke all of a principal's grants, tokens and keys",
    isAdminOnly: true,
    reply: Principal,
    handle: ({ viewer, params }) => revokePrincipal(ledger, viewer.id, params.id),
  });
}
