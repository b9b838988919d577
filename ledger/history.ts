import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import type {
  Change,
  ConfigurationHistoryQuery,
  ConfigurationVersion,
  GrantHistoryQuery,
  GrantVersion,
  HistoryPage,
  RoleHistoryQuery,
  RoleTenure,
  Validity,
} from "../domain/api/history.ts";
import { type PeriodFilter, parsePeriod } from "../domain/api/period.ts";
import { listDifferences } from "../domain/config/changes.ts";
import type { Configuration } from "../domain/config/configuration.ts";
import { maskConfiguration } from "../domain/config/masking.ts";
import { resolvePointer } from "../domain/pointers.ts";
import type { Grants } from "../domain/principal.ts";
import type { Json } from "../domain/values.ts";
import { readContents } from "./database/chains.ts";
import type { Ledger } from "./ledger.ts";
import { attachNames, readPrincipalId } from "./principals/names.ts";
import { getPrincipal, listPrincipals } from "./principals/principals.ts";

// Every release has recorded each version of the grants and the configuration as an event.

const configurationsPerPage = 10;

interface StoredVersion extends Validity {
  chain: string;
  version: number;
  content: string;
  previousContent?: string;
}

/** By principal, then oldest first. */
export async function readGrantHistory(
  ledger: Ledger,
  query: GrantHistoryQuery,
): Promise<HistoryPage<GrantVersion>> {
  const { versions, next } = await readGrantVersions(ledger, query);
  return buildPage(ledger, filterByPeriod(versions, query), next);
}

/** Each uninterrupted period for which a principal held a role. By principal, then oldest first. */
export async function readRoleHistory(
  ledger: Ledger,
  query: RoleHistoryQuery,
): Promise<HistoryPage<RoleTenure>> {
  const { versions, next } = await readGrantVersions(ledger, query);
  const tenures: RoleTenure[] = [];
  const latestTenures = new Map<string, RoleTenure>();
  for (const { principal, grants, previousGrants, start, end } of versions) {
    for (const role of new Set(grants.roles)) {
      if (query.role && role !== query.role) continue;
      const continued = previousGrants?.roles.includes(role) && latestTenures.get(role);
      const tenure = continued || { role, principal, start };
      if (!continued) tenures.push(tenure);
      latestTenures.set(role, Object.assign(tenure, { name: grants.name, end }));
    }
  }
  return buildPage(ledger, filterByPeriod(tenures, query), next);
}

/** Newest first, with secrets masked. */
export async function readConfigurationHistory(
  ledger: Ledger,
  query: ConfigurationHistoryQuery,
): Promise<HistoryPage<ConfigurationVersion>> {
  const stored = await readVersions(ledger, ["configuration"], "configuration-applied");
  const matches = filterByPeriod(stored, query)
    .filter(({ version }) => version < Number(query.after ?? Infinity))
    .reverse();
  const page = matches.slice(0, configurationsPerPage);
  const entries: ConfigurationVersion[] = [];
  for (const { version, start, end, content, previousContent = content } of page) {
    const contents = await readContents(ledger.db, [previousContent, content]);
    const before = contents.get(previousContent)?.value as Configuration;
    const after = contents.get(content)?.value as Configuration;
    const maskedBefore = maskConfiguration(before) as Json;
    const configuration = maskConfiguration(after) as Json;
    // Compared unmasked, so that the change of a hidden value is listed too.
    const differences = listDifferences(before, after).map(({ pointer }) => ({
      pointer,
      before: resolvePointer(maskedBefore, pointer),
      after: resolvePointer(configuration, pointer),
    }));
    entries.push({ version, start, end, configuration, differences });
    await yieldToEventLoop();
  }
  const next = matches.length > page.length ? String(page.at(-1)?.version) : null;
  return buildPage(ledger, entries, next);
}

/** All versions of one principal, or of the page of principals that follows `after`. */
async function readGrantVersions(
  ledger: Ledger,
  { principal, after }: GrantHistoryQuery,
): Promise<{ versions: GrantVersion[]; next: string | null }> {
  const { principals, next } = principal
    ? {
        principals: [await getPrincipal(ledger, await readPrincipalId(ledger, principal))],
        next: null,
      }
    : await listPrincipals(ledger, after);
  const prefix = "principal/";
  const chains = principals.map(({ id }) => prefix + id);
  const stored = chains.length > 0 ? await readVersions(ledger, chains, "grants-changed") : [];
  const contents = await readContents(
    ledger.db,
    stored.map(({ content }) => content),
  );
  const versions = stored.map(({ chain, content, previousContent = "", ...version }) => ({
    ...version,
    principal: chain.slice(prefix.length),
    grants: contents.get(content)?.value as Grants,
    previousGrants: contents.get(previousContent)?.value as Grants | undefined,
  }));
  return { versions, next };
}

/** Each version ends at the next event of `type` on its chain. */
async function readVersions(
  { db }: Ledger,
  chains: string[],
  type: "grants-changed" | "configuration-applied",
): Promise<StoredVersion[]> {
  const rows = await db
    .selectFrom("events")
    .select(["chain", "at", "event"])
    .where("chain", "in", chains)
    .where("type", "=", type)
    .orderBy("chain")
    .orderBy("seq")
    .execute();
  let previous: StoredVersion | undefined;
  return rows.map(({ chain, at, event }) => {
    const { principal, version, content } = JSON.parse(event);
    const start: Change = { at, principal };
    const replaced = previous?.chain === chain ? previous : undefined;
    if (replaced) replaced.end = start;
    previous = { chain, version, start, content, previousContent: replaced?.content };
    return previous;
  });
}

/** Keeps the entries that were in force at some time of the period. */
function filterByPeriod<Entry extends Validity>(entries: Entry[], filter: PeriodFilter): Entry[] {
  const { since, until } = parsePeriod(filter);
  return entries.filter(
    ({ start, end }) => Date.parse(start.at) < until && (!end || Date.parse(end.at) > since),
  );
}

async function buildPage<Entry extends Validity>(
  ledger: Ledger,
  entries: Entry[],
  next: string | null,
): Promise<HistoryPage<Entry>> {
  const changes = entries.map(({ start, end }) => [start, end]);
  const [{ names = {} } = {}] = await attachNames(ledger, [changes]);
  return { entries, names, next };
}
