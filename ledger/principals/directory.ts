import { isRevoked, type Principal } from "../../domain/principal.ts";
import type { Ledger } from "../ledger.ts";
import { listPrincipals } from "./principals.ts";

export async function listAllPrincipals(ledger: Ledger): Promise<Principal[]> {
  const allPrincipals: Principal[] = [];
  for (let after: string | null = ""; after !== null;) {
    const { principals, next } = await listPrincipals(ledger, after);
    allPrincipals.push(...principals);
    after = next;
  }
  return allPrincipals;
}

/**
 * Returns the active principals whose ID, alias or email is `address`. If there are none, returns a
 * revoked principal that had this address.
 */
export async function findPrincipalsByEmail(ledger: Ledger, address: string): Promise<Principal[]> {
  const matchesAddress = ({ id, email, aliases = [] }: Partial<Principal>): boolean =>
    [id, email, ...aliases].some((name) => name?.toLowerCase() === address);
  const allPrincipals = await listAllPrincipals(ledger);
  const activeMatches = allPrincipals.filter(
    (principal) => matchesAddress(principal) && !isRevoked(principal),
  );
  if (activeMatches.length > 0) return activeMatches;

  for (const principal of allPrincipals.filter(isRevoked)) {
    const grantHistory = await ledger.db
      .selectFrom("contents")
      .select("body")
      .where("chain", "=", `principal/${principal.id}`)
      .execute();
    if (
      matchesAddress(principal) ||
      grantHistory.some(({ body }) => matchesAddress(JSON.parse(body).value))
    )
      return [principal];
  }
  return [];
}
