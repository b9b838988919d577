import type { Configuration } from "../../domain/config/configuration.ts";
import {
  dependentInputPhases,
  type InputScope,
  requestStateInputs,
} from "../../domain/review/input-phases.ts";
import {
  type ContextDependency,
  configurationSubject,
  getConfigurationHead,
  getContextChangesKey,
  getHead,
  type InputRequest,
  LoadedMap,
  type OpenedRound,
  type ReviewInputs,
  type Subject,
} from "../../domain/review/inputs.ts";
import { isRecordFull } from "../../domain/review/record-size.ts";
import type { ReviewSnapshot } from "../../domain/review/snapshot.ts";
import type { Json } from "../../domain/values.ts";
import { readContextChanges } from "../contexts/changes.ts";
import { loadSelectedFacts } from "../contexts/selected-facts.ts";
import { generateSalt, getReviewChain, readContents } from "../database/chains.ts";
import { defineQuery } from "../database/query-templates.ts";
import type { Queries } from "../database/tables.ts";
import type { Ledger } from "../ledger.ts";
import { findRejectedPolicy } from "../search/identical-actions.ts";

export interface LoadOptions {
  /** Locks every head that is read until the transaction of `ledger.db` ends. */
  lock?: boolean;
  /** Inputs to extend. Nothing that they already hold is read again. */
  base?: ReviewInputs;
  /** Heads that this transaction has already locked. They are not read again. */
  heads?: ReviewInputs["heads"];
  pulledKeys?: ReadonlySet<string>;
}

type LoadedValues = Pick<
  ReviewInputs,
  "heads" | "contents" | "contextChanges" | "rounds" | "rejectedPolicies"
>;

/** Loads everything that the rules read for `scopes`. A phase that adds nothing runs no query. */
export async function loadReviewInputs(
  ledger: Ledger,
  scopes: InputScope[],
  { lock = false, base, heads = new LoadedMap(), pulledKeys = new Set() }: LoadOptions = {},
): Promise<ReviewInputs> {
  const values: LoadedValues = base ?? {
    heads,
    contents: new LoadedMap(),
    contextChanges: new LoadedMap(),
    rounds: new LoadedMap(),
    rejectedPolicies: new LoadedMap(),
  };
  await loadRequests(ledger, values, scopes.map(requestStateInputs), lock);
  const configuration = values.contents.get(getConfigurationHead(values).content) as Configuration;
  const inputs: ReviewInputs = base ?? {
    ...values,
    ledgerId: ledger.id,
    salt: generateSalt(),
    now: 0,
    wallTime: 0,
    configuration,
    pulledKeys,
    fullRecordIds: new Set(),
  };
  for (const { snapshot } of scopes)
    if (snapshot && isRecordFull(snapshot)) inputs.fullRecordIds.add(snapshot.state.id);
  for (const { snapshot, includesContent } of scopes)
    if (snapshot && includesContent)
      await loadSelectedFacts(ledger.db, snapshot.state.round, inputs);
  for (const requestInputs of dependentInputPhases) {
    const requests = scopes.flatMap((scope) => requestInputs(scope, inputs));
    if (requests.every((request) => isLoaded(values, request))) continue;
    const contended = requests.flatMap(({ contendedHeads = [] }) => contendedHeads);
    await loadHeads(ledger, values, contended, scopes.some(({ command }) => command) && "update");
    await loadRequests(ledger, values, requests, lock);
  }
  // The clock is read after every lock is acquired.
  inputs.now = inputs.wallTime = ledger.now();
  inputs.clockStep = ledger.getLastClockStep();
  return inputs;
}

/** Loads the first phase for all `snapshots` in one batch. It holds no draft and no facts. */
export function preloadStateInputs(
  ledger: Ledger,
  snapshots: ReviewSnapshot[],
  base: ReviewInputs,
): Promise<void> {
  const requests = snapshots.map((snapshot) => requestStateInputs({ snapshot }));
  return loadRequests(ledger, base, requests, false);
}

export async function readCurrentConfiguration(ledger: Ledger): Promise<Configuration> {
  return (await loadReviewInputs(ledger, [])).configuration;
}

export async function readOpenedRounds(db: Queries, reviewId: string): Promise<OpenedRound[]> {
  const rows = await db
    .selectFrom("events")
    .select(["event", "at"])
    .where("chain", "=", getReviewChain(reviewId))
    .where("type", "=", "round-opened")
    .execute();
  return rows.map(({ event, at }) => ({ ...JSON.parse(event), at }));
}

/** Most phases of most commands request nothing new. */
function isLoaded(values: LoadedValues, request: InputRequest): boolean {
  const { heads = [], contents = [], ...others } = request;
  return (
    heads.every((subject) => values.heads.has(subject)) &&
    contents.every((digest) => values.contents.has(digest)) &&
    Object.values(others).every((items) => !items?.length)
  );
}

async function loadRequests(
  ledger: Ledger,
  values: LoadedValues,
  requests: InputRequest[],
  lock: boolean,
): Promise<void> {
  const subjects = requests.flatMap(({ heads = [] }) => heads);
  await loadHeads(ledger, values, [configurationSubject, ...subjects], lock && "share");
  const digests = requests.flatMap(({ contents = [] }) => contents);
  await loadContents(ledger, values, [getConfigurationHead(values).content, ...digests]);
  for (const { contextChanges = [], rounds = [], rejections = [] } of requests) {
    for (const { actionKey, sender } of rejections)
      values.rejectedPolicies.set(
        actionKey,
        await findRejectedPolicy(ledger.db, actionKey, sender),
      );
    for (const dependency of contextChanges) await loadContextChanges(ledger, values, dependency);
    for (const id of rounds) values.rounds.set(id, await readOpenedRounds(ledger.db, id));
  }
}

const selectHeads = defineQuery(
  (db, subjects: Subject[], isLocked: boolean, isExclusive: boolean) =>
    db
      .selectFrom("heads")
      .selectAll()
      .where("subject", "in", subjects)
      .$if(isLocked, (query) => query.orderBy("subject")[isExclusive ? "forUpdate" : "forShare"]()),
);

async function loadHeads(
  { db, engine }: Ledger,
  { heads }: LoadedValues,
  subjects: Subject[],
  lock: "share" | "update" | false,
): Promise<void> {
  const missing = [...new Set(subjects)].filter((subject) => !heads.has(subject));
  if (missing.length === 0) return;
  const { rows } = await db.executeQuery(
    selectHeads(db, missing, engine === "postgres" && lock !== false, lock === "update"),
  );
  for (const subject of missing) heads.set(subject, undefined);
  for (const { subject, value } of rows) heads.set(subject, JSON.parse(value));
}

async function loadContents(
  { db, configurations }: Ledger,
  { contents }: LoadedValues,
  digests: string[],
): Promise<void> {
  const missing = digests.filter((digest) => !contents.has(digest));
  const uncached = missing.filter((digest) => !configurations.has(digest));
  const found = uncached.length > 0 ? await readContents(db, uncached) : undefined;
  for (const digest of missing) {
    const content = found?.get(digest);
    if (content?.chain === "configuration")
      configurations.set(digest, content.value as Configuration);
    contents.set(digest, (configurations.get(digest) as Json) ?? content?.value);
  }
}

async function loadContextChanges(
  { db }: Ledger,
  values: LoadedValues,
  dependency: ContextDependency,
): Promise<void> {
  const { key, revision } = dependency;
  const changesKey = getContextChangesKey(dependency);
  if (
    values.contextChanges.has(changesKey) ||
    getHead(values, "context", key)?.revision === revision
  )
    return;
  values.contextChanges.set(changesKey, await readContextChanges(db, dependency));
}
