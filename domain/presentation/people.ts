import type { Reason } from "../review/reason.ts";
import { formatReason } from "./reasons.ts";

/** Display names by principal ID. A principal without a name has no entry. */
export type Names = Record<string, string>;

export interface Audience {
  viewerId: string;
  names?: Names;
}

/** The keys under which views, events and reasons hold a principal ID, or a list of them. */
const principalKeys = new Set([
  ...["principal", "via", "proposer", "author", "editors", "candidates"],
  ...["claimant", "settledBy", "delegator", "delegate"],
]);

/** Their values are written by users, so a key inside them means nothing here. */
const userContentKeys = new Set(["packet", "labels", "receipt", "content"]);

/** Copies `value`, with `mapId` applied to each principal ID in it. */
function mapPrincipalIds(value: unknown, mapId: (id: string) => string, key = ""): unknown {
  if (typeof value === "string") return principalKeys.has(key) ? mapId(value) : value;
  if (typeof value !== "object" || value === null || userContentKeys.has(key)) return value;
  if (Array.isArray(value)) return value.map((item) => mapPrincipalIds(item, mapId, key));
  return Object.fromEntries(
    Object.entries(value).map(([name, child]) => [name, mapPrincipalIds(child, mapId, name)]),
  );
}

export function listPrincipalIds(view: object): string[] {
  const ids = new Set<string>();
  mapPrincipalIds(view, (id) => {
    ids.add(id);
    return id;
  });
  return [...ids];
}

/**
 * "you", the name or the ID. A name that could be taken for another person is followed by the ID.
 *
 * @example
 * formatPerson("dana", { viewerId: "omar", names: { dana: "Dana Wu" } }); // "Dana Wu"
 */
export function formatPerson(id: string, { viewerId, names = {} }: Audience): string {
  if (id === viewerId) return "you";
  const name = Object.hasOwn(names, id) ? names[id] : undefined;
  if (name === undefined) return id;
  const normalizeName = (text: string): string => text.normalize("NFKC").trim().toLowerCase();
  const otherNames = Object.entries(names).flatMap((entry) => (entry[0] === id ? [] : entry));
  const isAmbiguous = ["you", ...otherNames].map(normalizeName).includes(normalizeName(name));
  return isAmbiguous ? `${name} (${id})` : name;
}

/**
 * As `formatReason`, with `formatPerson` in place of each principal ID.
 *
 * @example
 * formatReasonFor(review.explanation.cause, { viewerId: "dana", names: review.names });
 */
export function formatReasonFor(reason: Reason | string, audience: Audience): string {
  const namedReason = mapPrincipalIds(reason, (id) => formatPerson(id, audience));
  return formatReason(namedReason as Reason | string, "you");
}
