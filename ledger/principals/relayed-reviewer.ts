import { assertAllowed } from "../../domain/policy/access.ts";
import { assertAccessUnexpired } from "../../domain/policy/access-expiry.ts";
import type { Viewer } from "../../domain/policy/delegation.ts";
import { Grants, hasPermission, type Principal } from "../../domain/principal.ts";
import { readHead } from "../database/heads.ts";
import type { Ledger } from "../ledger.ts";
import { loadViewer } from "./delegations.ts";
import { readPrincipalId } from "./names.ts";

/**
 * The person whom `relay` names, with only their roles, assignments and delegations. A relay for an
 * auditor, an operator or an administrator therefore does not read all that they do.
 */
export async function loadRelayedReviewer(
  ledger: Ledger,
  relay: Principal,
  name: string,
): Promise<Viewer> {
  const person = await readHead(ledger.db, "principal", await readPrincipalId(ledger, name));
  assertAllowed(
    person !== undefined && !person.administrator && hasPermission(relay, "relaysFor", person.id),
    `/onBehalfOf: ${name} is no reviewer that ${relay.id} relays for.`,
  );
  assertAccessUnexpired(person, ledger.now(), "forbidden");
  // An allowlist, so that a grant that is added later is not passed on.
  const { id, version, heldSince, activeSince, delegations, kind, email, roles, aliases } = person;
  const grants = Grants.parse({ kind, name: person.name, email, roles, aliases });
  const history = { version, heldSince, activeSince, relaysSince: {} };
  return loadViewer(ledger, { ...grants, ...history, id, delegations, keys: {} });
}
