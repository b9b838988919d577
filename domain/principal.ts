import { z } from "zod";
import { matchesAnyPattern } from "./patterns.ts";
import { Delegation } from "./policy/stored-reviewers.ts";
import { Alias, getOwnValue, Id, Pattern, Time } from "./values.ts";

const Patterns = z.array(Pattern).max(200).default([]);

export const Grants = z.strictObject({
  kind: z
    .enum(["human", "agent", "service"])
    .describe(
      "A human's decision has the provenance `human` by default, and may state `ai-assisted` or `automated`. That of an agent or a service is always `automated`.",
    ),
  name: z
    .string()
    .min(1)
    .max(200)
    .optional()
    .describe(
      "The name that reviewers see. A person needs some grant to sign in, and a name is enough.",
    ),
  email: z
    .email()
    .max(320)
    .optional()
    .describe(
      "Where notifications are mailed. An address that is a human's ID, alias or `email` identifies that person, ignoring case, and no second human may have it. Agents, services and administrators may share it.",
    ),
  manager: Alias.optional().describe(
    "The manager's ID, alias or email address. Expressions read it as `proposer.manager`.",
  ),
  roles: z
    .array(Id)
    .max(200)
    .default([])
    .describe(
      "It may decide on, revise and comment on the reviews whose policy names one of these roles. Removing a role voids its unclaimed approvals in that role; granting it again revives none.",
    ),
  aliases: z
    .array(Alias)
    .max(50)
    .default([])
    .describe(
      "Its names in other systems, such as `slack:U042` or `github:fay`. An alias belongs to one principal.",
    ),
  proposes: Patterns.describe(
    "The operations that it may propose. A proposer may also revise, comment, withdraw and, for a `caller` destination, claim. While it lacks this grant it cannot read its reviews, and their approved actions wait.",
  ),
  reads: Patterns.describe("The operations whose reviews it may read."),
  operates: Patterns.describe(
    "The operations that it may pause and resume, and whose reviews it may read, comment on, withdraw, settle, reconcile and retry.",
  ),
  writesContexts: Patterns.describe("The context keys that it may write and read."),
  relaysFor: Patterns.describe(
    "The IDs (not aliases) of the principals for whom it may propose, revise, decide or read. It is trusted to say who decided. Removing a pattern voids the unclaimed approvals that were relayed under it.",
  ),
  administrator: z
    .boolean()
    .default(false)
    .describe(
      "It reads and operates everything, writes any context, erases, and manages principals and the configuration. It can hold no role. The first administrator, `admin`, cannot be changed.",
    ),
  // No default: it would change every stored principal and configuration.
  auditor: z.boolean().optional().meta({
    description:
      "It reads every review, and the history of grants and configurations, without secrets.",
    default: false,
  }),
});
export type Grants = z.infer<typeof Grants>;

/** The key of `grants` that contradicts another key or the principal's `id`, if any. */
export function findGrantsIssue(
  id: string,
  grants: Grants,
): { key: keyof Grants; message: string } | undefined {
  if (grants.administrator && grants.roles.length > 0)
    return { key: "roles", message: "must be empty when administrator is true" };
  if (grants.manager && matchesName({ ...grants, id }, grants.manager))
    return { key: "manager", message: `must be someone other than ${id}` };
  return undefined;
}

const Coordinate = z.base64url().length(43);

/** An Ed25519 or P-256 public key, as a JWK. Members other than the key material are stripped. */
export const PublicKey = z
  .looseObject({ d: z.never("is the private key; send only the public part").optional() })
  .pipe(
    z.discriminatedUnion("kty", [
      z.object({ kty: z.literal("OKP"), crv: z.literal("Ed25519"), x: Coordinate }),
      z.object({ kty: z.literal("EC"), crv: z.literal("P-256"), x: Coordinate, y: Coordinate }),
    ]),
  );
export type PublicKey = z.infer<typeof PublicKey>;

/** The JWS algorithms of those keys. */
export const signatureAlgorithms = ["EdDSA", "Ed25519", "ES256"];

export const Principal = Grants.extend({
  id: Id,
  version: z.int(),
  /**
   * For each role, the version since which it has been held continuously. Granting a revoked role
   * again does not revalidate earlier approvals.
   */
  heldSince: z.record(Id, z.int()),
  /** The same for each pattern of `relaysFor`. */
  relaysSince: z.record(Pattern, z.int()),
  /** The same for each alias and email address that it gained after its creation. */
  namedSince: z.record(z.string(), z.int()).optional(),
  /** The version at which it last became active again or changed its kind. See `isActive`. */
  activeSince: z.int().optional(),
  /** Those that it has given or received. One that has ended may remain until the next change. */
  delegations: z.array(Delegation).optional(),
  /** Set while it has an OpenID account. Each sign-in at the provider renews it. */
  providerAccess: z.object({ renewedAt: Time, expiresAt: Time }).optional(),
  keys: z.record(Id, PublicKey),
});
export type Principal = z.infer<typeof Principal>;

export const bootstrapAdministratorId = "admin";

export function applyGrants(
  id: string,
  previous: Principal | undefined,
  grants: Grants,
): Principal {
  const version = (previous?.version ?? 0) + 1;
  const getSinceVersions = (
    names: string[],
    previousVersions: Record<string, number> = {},
  ): Record<string, number> =>
    Object.fromEntries(names.map((name) => [name, getOwnValue(previousVersions, name) ?? version]));
  const heldSince = getSinceVersions(
    grants.roles,
    previous?.kind === grants.kind ? previous.heldSince : {},
  );
  const relaysSince = getSinceVersions(grants.relaysFor, previous?.relaysSince);
  const principal = { ...grants, id, version, heldSince, relaysSince, keys: previous?.keys ?? {} };
  const isReactivated =
    previous && isActive(principal) && (!isActive(previous) || previous.kind !== grants.kind);
  const activeSince = isReactivated ? version : previous?.activeSince;
  const delegations = isActive(principal) && !isReactivated && previous?.delegations;
  const gainedNames = [...grants.aliases, ...listAddresses(principal)].flatMap((name) => {
    const since = previous ? Math.min(getNamedSince(previous, name), version) : 0;
    return since > 0 ? [[normalizeAddress(name) ?? name, since] as const] : [];
  });
  return {
    ...principal,
    ...(gainedNames.length > 0 && { namedSince: Object.fromEntries(gainedNames) }),
    ...(activeSince && { activeSince }),
    ...(delegations && { delegations }),
    ...(previous?.providerAccess && { providerAccess: previous.providerAccess }),
  };
}

/** The version since which `name` has matched `principal` continuously, or Infinity. */
export function getNamedSince(principal: Principal, name: string): number {
  if (!matchesName(principal, name)) return Infinity;
  if (name === principal.id) return 0;
  return getOwnValue(principal.namedSince, normalizeAddress(name) ?? name) ?? 0;
}

/** Whether it may decide where no role is needed. One that was created with no grants is active. */
export function isActive(principal: Principal): boolean {
  return !principal.administrator && (principal.version === 1 || !isRevoked(principal));
}

export function extractGrants(principal: Principal): Grants {
  return Grants.strip().parse(principal);
}

/** A revoked principal's grants contain only `kind`, not even `name`. */
export function isRevoked(principal: Principal): boolean {
  const { kind: _, ...grants } = extractGrants(principal);
  return Object.values(grants).every((value) => (Array.isArray(value) ? !value.length : !value));
}

/** The lower-case form of `name` if it is an email address. */
export function normalizeAddress(name: string): string | undefined {
  return /^[^\s@]+@[^\s@]+$/.test(name) ? name.toLowerCase() : undefined;
}

type PrincipalNames = Pick<Principal, "kind" | "id" | "aliases" | "email">;

/** Whether `name` is exactly its ID or an alias, or in any case one of its email addresses. */
export function matchesName(principal: PrincipalNames, name: string): boolean {
  const address = normalizeAddress(name);
  return (
    principal.id === name ||
    principal.aliases.includes(name) ||
    (address !== undefined && listAddresses(principal).includes(address))
  );
}

/** The email addresses that identify a human: those among its ID, aliases and `email`. */
export function listAddresses({ kind, id, aliases, email = "" }: PrincipalNames): string[] {
  const names = kind === "human" ? [id, ...aliases, email] : [];
  return [...new Set(names.flatMap((name) => normalizeAddress(name) ?? []))];
}

type Permission = "proposes" | "reads" | "operates" | "writesContexts" | "relaysFor";

export function hasPermission(
  principal: Principal | undefined,
  permission: Permission,
  name: string,
): boolean {
  if (!principal) return false;
  if (principal.auditor && permission === "reads") return true;
  if (principal.administrator && permission !== "proposes" && permission !== "relaysFor")
    return true;
  return matchesAnyPattern(principal[permission], name);
}

/** Whether it may read every principal, the configuration, and their history. */
export function mayAudit({ administrator, auditor }: Principal): boolean {
  return administrator || auditor === true;
}
