import type { Principal } from "../principal.ts";
import { Problem } from "../problem.ts";

// An OpenID provider does not report that it has disabled an account, so a principal with one must
// keep signing in. Expiry changes no grant: earlier approvals stand, and a sign-in restores access.

export const defaultAccessLifetime = "30d";

export function hasAccessExpired({ providerAccess }: Principal, now: number): boolean {
  return providerAccess !== undefined && now >= Date.parse(providerAccess.expiresAt);
}

/** `code` is `unauthenticated` for the sender of a request, and `forbidden` for anyone else. */
export function assertAccessUnexpired(
  principal: Principal,
  now: number,
  code: "unauthenticated" | "forbidden",
): void {
  if (hasAccessExpired(principal, now)) throw new Problem(code, describeAccessExpiry(principal));
}

export function describeAccessExpiry({ id, providerAccess }: Principal): string {
  return `The access of ${id} expired at ${providerAccess?.expiresAt}. To restore it, ${id} must sign in to the inbox with the organisation's account.`;
}
