import type { IDToken } from "openid-client";
import { z } from "zod";
import { validateInput } from "../../domain/api/validation.ts";
import { Grants } from "../../domain/principal.ts";
import { getOwnValue } from "../../domain/values.ts";
import { type Account, AccountSubject } from "../../ledger/index.ts";
import { isGoogleIssuer, type OidcSettings } from "./oidc-settings.ts";

type Claims = Record<string, unknown>;

/** An account with the groups that its roles were mapped from, for the log. */
export type ProviderAccount = Account & { groups?: string[] };

const Groups = z.union([z.array(z.string()), z.string().transform((group) => [group])]).nullish();

/** Entra ID sends `xms_edov` in place of `email_verified`. */
function getVerificationClaim({ email_verified, xms_edov }: Claims): unknown {
  return email_verified ?? xms_edov;
}

/** Okta's ID token has `email`, but only its UserInfo has `email_verified` and the groups. */
export function needsUserInfo({ GROUPS_CLAIM }: OidcSettings, idToken: IDToken): boolean {
  return [idToken.email, getVerificationClaim(idToken), idToken[GROUPS_CLAIM]].includes(undefined);
}

export function parseAccount(
  settings: OidcSettings,
  idToken: IDToken,
  userInfo: Claims,
): ProviderAccount {
  const { ISSUER, GROUPS_CLAIM, ROLES } = settings;
  const claims = { ...userInfo, ...idToken };
  const groups = parseGroups(GROUPS_CLAIM, claims);
  const emailClaim = idToken.email || userInfo.email;
  const email = Grants.shape.email.safeParse(emailClaim).data?.toLowerCase();
  // A response verifies only the address that it contains.
  const verificationClaim = [idToken, userInfo]
    .filter((response) => response.email === emailClaim)
    .map(getVerificationClaim)
    .find((value) => value !== undefined);
  return {
    issuer: ISSUER,
    subject: validateInput(AccountSubject, idToken.sub),
    name: Grants.shape.name.safeParse(claims.name).data?.toWellFormed(),
    email,
    isEmailVerified: !!email && isEmailVerified(settings, email, verificationClaim, idToken),
    groups,
    roles: [...new Set(groups?.flatMap((group) => getOwnValue(ROLES, group) ?? []))],
    isAuditor: groups?.some((group) => settings.AUDITOR_GROUPS.includes(group)),
  };
}

function isEmailVerified(
  { ISSUER, TRUSTED_EMAIL_DOMAINS }: OidcSettings,
  email: string,
  verificationClaim: unknown,
  { hd }: IDToken,
): boolean {
  const domain = email.slice(email.lastIndexOf("@") + 1);
  // A personal Google account can have a company's address, and keeps `email_verified` after its
  // owner has lost the mailbox. Only a Workspace account has `hd`.
  if (isGoogleIssuer(ISSUER) && !hd && domain !== "gmail.com") return false;
  // Some providers encode the boolean as a string.
  return (
    ["true", "1"].includes(String(verificationClaim)) || TRUSTED_EMAIL_DOMAINS.includes(domain)
  );
}

function parseGroups(claimName: string, claims: Claims): string[] | undefined {
  // Treating a distributed claim as an empty list would revoke the user's roles.
  if (!claims[claimName] && Object.hasOwn(Object(claims._claim_names), claimName))
    throw new Error(
      `Claim ${claimName} is only referenced in _claim_names; expected its value. Entra ID does this above 200 groups: have it send only the groups assigned to the application.`,
    );
  const { groups } = validateInput(z.object({ groups: Groups }), { groups: claims[claimName] });
  return groups ?? undefined;
}
