import { DelegationRequest, DelegationResult } from "../../domain/api/delegation.ts";
import { Delegation } from "../../domain/policy/stored-reviewers.ts";
import { deleteDelegation, putDelegation } from "../../ledger/index.ts";
import type { Api } from "../api.ts";

export function addDelegationRoutes(api: Api): void {
  const { ledger } = api.services;
  const path = "/v1/delegations/{id}";

  api.addRoute({
    method: "PUT",
    path,
    summary:
      "Create a delegation or change its period, as the delegator, an administrator or, for one review, an operator",
    body: DelegationRequest,
    reply: DelegationResult,
    handle: ({ viewer, params, body }) => putDelegation(ledger, viewer, params.id, body),
  });

  api.addRoute({
    method: "DELETE",
    path,
    summary:
      "Revoke a delegation, and void the unclaimed approvals given under it. The delegate may do this too",
    reply: Delegation,
    handle: ({ viewer, params }) => deleteDelegation(ledger, viewer, params.id),
  });
}
