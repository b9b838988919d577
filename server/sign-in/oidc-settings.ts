import { z } from "zod";
import { checkSchema } from "../../domain/api/validation.ts";
import { defaultAccessLifetime } from "../../domain/policy/access-expiry.ts";
import { Problem } from "../../domain/problem.ts";
import { Duration, Id } from "../../domain/values.ts";
import type { Services } from "../services.ts";

const variablePrefix = "COUNTERSIGN_OIDC_";
const rolesErrorMessage = `must be JSON that gives each group its roles, such as {"editors": ["copy"]}`;

/** Tokens are fetched directly from the provider, so TLS is what authenticates them. */
const Issuer = z
  .url({ protocol: /^https?$/, error: "must be a URL", abort: true })
  .transform((text) => new URL(text))
  .refine(
    ({ protocol, hostname }) =>
      protocol === "https:" || ["localhost", "127.0.0.1", "[::1]"].includes(hostname),
    "must be https, unless its host is localhost, 127.0.0.1 or [::1]",
  )
  .refine(
    ({ pathname }) => !pathname.includes("/.well-known/"),
    "must be the issuer itself, without /.well-known/",
  )
  // Any tenant could sign in, and its administrator chooses its addresses and group names.
  .refine(
    ({ href }) => !/^https:\/\/login\.microsoftonline\.com\/(common|organizations)\b/i.test(href),
    "must name one tenant, as in https://login.microsoftonline.com/TENANT_ID/v2.0",
  )
  .transform(({ href }) => href);

export function isGoogleIssuer(issuer: string): boolean {
  return issuer === "https://accounts.google.com/";
}

const Domains = z
  .string()
  .transform((list) => list.split(",").map((domain) => domain.trim().toLowerCase()))
  .refine(
    (domains) => domains.every((domain) => z.regexes.domain.test(domain)),
    "must be domains such as example.com, separated by commas",
  );

const JsonText = z.string().transform((text): unknown => {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
});

const RolesByGroup = JsonText.pipe(
  z.record(z.string(), z.array(Id, rolesErrorMessage), rolesErrorMessage),
);

/** JSON, because a group's name may contain a comma. */
const GroupList = JsonText.pipe(
  z.array(z.string(), 'must be a JSON list of groups, such as ["compliance"]'),
);

export const OidcVariables = z.strictObject({
  ISSUER: Issuer.describe("The provider's issuer URL: `https`, or `http` on loopback."),
  CLIENT_ID: z.string().describe("The ID of the client registered at the provider."),
  CLIENT_SECRET: z
    .string()
    .optional()
    .describe(
      "Sent as `client_secret_basic` or, if the provider does not list that, as `client_secret_post`.",
    ),
  SCOPES: z
    .string()
    .regex(/(^| )openid( |$)/, "must include openid, with spaces between the scopes")
    .optional()
    .describe("By default `openid profile email`, and `groups` if the provider lists that scope."),
  GROUPS_CLAIM: z
    .string()
    .default("groups")
    .describe("A top-level claim of the ID token or, failing that, of UserInfo."),
  ROLES: RolesByGroup.default({}).describe("JSON that maps each group to its roles."),
  AUDITOR_GROUPS: GroupList.default([]).describe(
    "A JSON list of the groups whose members are auditors.",
  ),
  TRUSTED_EMAIL_DOMAINS: Domains.default([]).describe(
    "Domains, separated by commas, whose addresses count as verified. Set it only if users cannot change their own address at the provider.",
  ),
  ACCESS_LASTS: Duration.default(defaultAccessLifetime).describe(
    "How long after a person's last sign-in at the provider their tokens, keys, links, relays, Slack buttons and delegations work.",
  ),
  SESSION_LASTS: Duration.default("12h").describe(
    "A session's lifetime, and so how long it can outlast a change at the provider.",
  ),
});

export type OidcSettings = z.infer<typeof OidcVariables> & { publicUrl: string };

/** Returns undefined if OpenID Connect is not configured. An empty variable counts as unset. */
export function readOidcSettings({
  environment,
  publicUrl,
}: Pick<Services, "environment" | "publicUrl">): OidcSettings | undefined {
  const variables = Object.entries(environment)
    .filter(([name, value]) => name.startsWith(variablePrefix) && value)
    .map(([name, value]) => [name.slice(variablePrefix.length), value]);
  if (variables.length === 0) return undefined;
  const result = checkSchema(OidcVariables, Object.fromEntries(variables));
  if (result.issues) {
    const messages = result.issues.map(
      ({ path, message }) => `${variablePrefix}${path.join(".")} ${message}.`,
    );
    throw new Problem("invalid", messages.join(" "));
  }
  if (!publicUrl) {
    throw new Problem(
      "invalid",
      "OpenID Connect requires COUNTERSIGN_PUBLIC_URL, the base of the redirect URI.",
    );
  }
  return { ...result.value, publicUrl };
}
