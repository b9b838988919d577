import type { Change, GrantVersion } from "../api/history.ts";
import { parsePointer } from "../pointers.ts";
import type { Grants } from "../principal.ts";
import { getOwnValue, type Json } from "../values.ts";
import type { Names } from "./people.ts";

/** The name and the ID: an audit must tell two people with one name apart. */
export function formatPrincipalName(id: string, name: string | undefined): string {
  return !name || name === id ? id : `${name} (${id})`;
}

/** No release records which of the two causes made a change that has no principal. */
export function formatChangeAuthor({ principal }: Change, names: Names): string {
  return principal
    ? formatPrincipalName(principal, getOwnValue(names, principal))
    : "Countersign, at start-up or a sign-in";
}

/** One phrase for each permission and attribute. */
function listGrantPhrases(grants: Grants): string[] {
  const { kind, name, email, manager, administrator, auditor } = grants;
  const formatOperations = (pattern: string): string => (pattern === "*" ? "anything" : pattern);
  return [
    { human: "a person", agent: "an agent", service: "a service" }[kind],
    administrator && "administrator",
    auditor && "auditor",
    ...grants.roles.map((role) => `the role ${role}`),
    ...grants.proposes.map((pattern) => `may propose ${formatOperations(pattern)}`),
    ...grants.reads.map((pattern) => `may read reviews of ${formatOperations(pattern)}`),
    ...grants.operates.map((pattern) => `may settle and retry ${formatOperations(pattern)}`),
    ...grants.writesContexts.map((key) => `may write facts about ${formatOperations(key)}`),
    ...grants.relaysFor.map((id) => `may act for ${id === "*" ? "anyone" : id}`),
    name && `the name ${name}`,
    email && `the address ${email}`,
    manager && `the manager ${manager}`,
    ...grants.aliases.map((alias) => `the alias ${alias}`),
  ].filter((phrase) => typeof phrase === "string");
}

/** What the version added, removed and kept. `added` and `kept` together are its grants. */
export function compareGrants({
  grants,
  previousGrants,
}: GrantVersion): Record<"added" | "removed" | "kept", string[]> {
  const after = new Set(listGrantPhrases(grants));
  const before = new Set(previousGrants && listGrantPhrases(previousGrants));
  return {
    added: [...after].filter((phrase) => !before.has(phrase)),
    removed: [...before].filter((phrase) => !after.has(phrase)),
    kept: [...after].filter((phrase) => before.has(phrase)),
  };
}

const sectionLabels: Record<string, [plural: string, singular?: string]> = {
  principals: ["People and programs", "Access of"],
  policies: ["Approval policies", "Approval policy"],
  operations: ["Operations", "Operation"],
  destinations: ["Destinations", "Destination"],
  sources: ["Sources of facts", "Source of the facts"],
  notifications: ["Notifications"],
  nexus: ["Access from other Temporal namespaces"],
};

const settingLabels: Record<string, string> = {
  "policies/roles": "who approves",
  "policies/rule": "how many must approve",
  "policies/need": "approvals needed",
  "policies/seats": "approvals needed from each role",
  "policies/proposerMayApprove": "proposers may approve their own proposals",
  "policies/editorMayApprove": "editors may approve their own edits",
  "policies/onePersonMayFillSeveralRoles": "one person may approve in several roles",
  "policies/override": "who may override in an emergency",
  "policies/delegateRoles": "who may decide for someone else",
  "policies/assignees": "who is assigned to review",
  "policies/excludedReviewers": "who may not review",
  "policies/decideWithin": "time to decide",
  "policies/approvalLasts": "how long an approval lasts",
  "operations/policy": "which approval policy applies",
  "operations/preconditions": "conditions for running",
  "operations/requires": "facts that reviewers must see",
  "destinations/url": "address",
};

/** The location of a setting in plain words. List positions count from 1. */
export function formatSettingPath(pointer: string): string {
  const [section = "", name, key, ...rest] = parsePointer(pointer);
  const [plural = section, singular] = getOwnValue(sectionLabels, section) ?? [];
  const formatKey = (text: string): string =>
    /^\d+$/.test(text) ? `item ${Number(text) + 1}` : text;
  return [
    ...(name && singular ? [`${singular} ${name}`] : [plural, name]),
    key && (getOwnValue(settingLabels, `${section}/${key}`) ?? key),
    ...rest.map(formatKey),
  ]
    .filter(Boolean)
    .join(" › ");
}

/** A scalar or a list of scalars as text. Undefined for any other value. */
export function formatSettingValue(value: Json | undefined): string | undefined {
  if (value === undefined) return "not set";
  if (typeof value === "boolean") return value ? "yes" : "no";
  const items = Array.isArray(value) ? value : [value];
  if (items.some((item) => typeof item === "object")) return undefined;
  return items.join(", ") || "none";
}
