import type { Delegation, Principal } from "../../client/index.ts";
import { formatRow, formatTable } from "./layout.ts";
import { applyStyle, sanitizeLine } from "./terminal.ts";

export function formatPrincipal(principal: Principal): string[] {
  const { id, name, email, manager, aliases, keys } = principal;
  const expiresAt = principal.providerAccess?.expiresAt;
  return [
    applyStyle("bold", `${id} · ${formatKind(principal)}`),
    ...formatRow("name", name && sanitizeLine(name)),
    ...formatRow("email", email && sanitizeLine(email)),
    ...formatRow("manager", manager && sanitizeLine(manager)),
    ...formatRow("aliases", aliases.map(sanitizeLine)),
    ...listGrants(principal).flatMap(([permission, names]) => formatRow(permission, names)),
    ...formatRow("expires", expiresAt && `${expiresAt}, without another OpenID sign-in`),
    ...formatRow(
      "delegations",
      (principal.delegations ?? [])
        .filter(({ until }) => Date.parse(until) > Date.now())
        .map(formatDelegation),
    ),
    ...formatRow(
      "keys",
      Object.entries(keys).map(([key, { crv }]) => `${key} (${crv})`),
    ),
  ];
}

export function formatDelegation({
  id,
  delegator,
  delegate,
  review,
  from,
  until,
}: Delegation): string {
  return `${id}: ${delegate} decides for ${delegator}${review ? ` on review ${review}` : ""}${from ? ` from ${from}` : ""} until ${until}`;
}

export function formatPrincipalList(principals: Principal[]): string[] {
  const rows = principals.map((principal) => [
    principal.id,
    formatKind(principal),
    listGrants(principal)
      .map((grant) => grant.join(" "))
      .join("; "),
  ]);
  return formatTable(["ID", "KIND", "GRANTS"], rows);
}

function formatKind({ kind, administrator, auditor }: Principal): string {
  return [kind, administrator && "administrator", auditor && "auditor"].filter(Boolean).join(", ");
}

function listGrants({
  roles,
  proposes,
  reads,
  operates,
  writesContexts,
  relaysFor,
}: Principal): [string, string][] {
  return Object.entries({
    roles,
    proposes,
    reads,
    operates,
    writes: writesContexts,
    "relays for": relaysFor,
  })
    .filter(([, names]) => names.length > 0)
    .map(([permission, names]) => [permission, sanitizeLine(names.join(", "))]);
}
