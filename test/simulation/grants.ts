import type { PrincipalEntry } from "./model/rule-types.ts";
import { principals } from "./model/types.ts";

const grants: Record<string, { kind: string; [grant: string]: unknown }> = {
  ...principals,
  relay: { kind: "service", relaysFor: ["*"] },
  ops: { kind: "human", operates: ["*"] },
};

export const principalNames = Object.keys(grants);

/** The principals who may propose, or relay a proposal, and who also write contexts. */
export const proposingWriters = ["bot", "pat", "relay"];

export const defaultEntries: Record<string, PrincipalEntry> = {
  gus: { aliases: ["lead"] },
  bot: { manager: "gus" },
  pat: { manager: "lead" },
};

/** Without an `entry`, returns the grants of a revoked principal. */
export function buildGrants(name: string, entry?: PrincipalEntry) {
  if (!entry) return { kind: grants[name]!.kind };
  const writesContexts = proposingWriters.includes(name) ? ["*"] : [];
  return { ...grants[name], name, writesContexts, ...entry };
}
