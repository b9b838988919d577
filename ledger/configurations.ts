import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import type { ApplyResult } from "../domain/api/queries.ts";
import { listChangedExemptions, listDifferences } from "../domain/config/changes.ts";
import { type Configuration, findSource } from "../domain/config/configuration.ts";
import { diffPrincipals } from "../domain/config/principals.ts";
import { listConfigurationWarnings } from "../domain/config/warnings.ts";
import { toCanonicalJson } from "../domain/digest.ts";
import { getRoutingFingerprint } from "../domain/policy/routing.ts";
import { Problem } from "../domain/problem.ts";
import { sealContent } from "../domain/review/events.ts";
import { configurationSubject, getConfigurationHead } from "../domain/review/inputs.ts";
import { findRoutingChange } from "../domain/review/staleness.ts";
import { isOpen } from "../domain/review/state.ts";
import type { Json } from "../domain/values.ts";
import { appendAdministrationEvent, generateSalt, readContents } from "./database/chains.ts";
import { lockHead, writeHead } from "./database/heads.ts";
import type { Queries } from "./database/tables.ts";
import { runTransaction } from "./database/transactions.ts";
import type { Ledger } from "./ledger.ts";
import {
  describeChannelLoss,
  findChannelChanges,
  renameChannels,
} from "./notifications/channel-changes.ts";
import { listCurrentChannels } from "./notifications/channels.ts";
import { listPrincipalWarnings, writeConfiguredPrincipals } from "./principals/configured.ts";
import { requestFanOut } from "./reviews/fan-outs.ts";
import { loadReviewInputs, preloadStateInputs } from "./reviews/input-loader.ts";
import { buildWatchTag, iterateDependentReviews } from "./search/tags.ts";

/**
 * Makes a configuration current. An unchanged configuration creates no version. Removing a channel
 * that has unsent events requires `dropEvents`.
 */
export async function applyConfiguration(
  ledger: Ledger,
  principal: string | undefined,
  configuration: Configuration,
  { onlyIfFirst = false, dropEvents = false } = {},
): Promise<Pick<ApplyResult, "version" | "changed">> {
  // Listing syncs the `channels` table, which `findChannelChanges` reads.
  if (!onlyIfFirst) await listCurrentChannels(ledger);
  const applied = await runTransaction(ledger.db, async (transaction) => {
    const head = await lockHead(ledger, transaction, "configuration", "current");
    const before =
      head &&
      ((await readContents(transaction, [head.content])).get(head.content)?.value as Configuration);
    if (head && (onlyIfFirst || toCanonicalJson(before) === toCanonicalJson(configuration)))
      return { version: head.version, changed: false };

    const sealed = sealContent(configuration as Json, generateSalt());
    const current = { version: head ? head.version + 1 : 0, content: sealed.digest };
    if (before) {
      const { renames, losses } = await findChannelChanges(
        { ...ledger, db: transaction },
        before,
        configuration,
      );
      if (losses.length > 0 && !dropEvents) {
        const remedy = "To confirm, use `countersign apply --yes`, or dropEvents=true over HTTP.";
        throw new Problem("conflict", [...losses.map(describeChannelLoss), remedy].join(" "));
      }
      await renameChannels(transaction, renames, current.version);
    }
    const operations = [
      ...new Set([...(head?.operations ?? []), ...Object.keys(configuration.operations)]),
    ];
    await writeHead(transaction, configurationSubject, head, { ...current, operations });
    await appendAdministrationEvent(
      ledger,
      transaction,
      "configuration",
      { type: "configuration-applied", principal, ...current },
      sealed,
    );
    await writeConfiguredPrincipals(ledger, transaction, principal, before, configuration);
    if (before) {
      for (const name of listChangedOperations(before, configuration, operations))
        await requestFanOut(transaction, `operation/${name}`);
      if (toCanonicalJson(before.sources ?? {}) !== toCanonicalJson(configuration.sources ?? {}))
        await reschedulePulls(transaction, configuration);
    }
    return { version: current.version, changed: true };
  });
  if (applied.changed) ledger.committed.emit("fanOut");
  return applied;
}

function listChangedOperations(
  before: Configuration,
  after: Configuration,
  names: string[],
): string[] {
  return names.filter(
    (name) => getRoutingFingerprint(before, name) !== getRoutingFingerprint(after, name),
  );
}

/** The sources have changed: contexts in use are read again, or stop waiting for a source that is gone. */
async function reschedulePulls(transaction: Queries, configuration: Configuration): Promise<void> {
  const prefix = buildWatchTag("context/");
  const tags = await transaction
    .selectFrom("tags")
    .select("tag")
    .distinct()
    .where("tag", ">", prefix)
    // "0" is the character after "/".
    .where("tag", "<", buildWatchTag("context0"))
    .execute();
  for (const key of tags.map(({ tag }) => tag.slice(prefix.length))) {
    if (!findSource(configuration, key)) await requestFanOut(transaction, `context/${key}`);
    else
      await transaction
        .insertInto("pulls")
        .values({ key, due_at: 0 })
        .onConflict((conflict) => conflict.column("key").doUpdateSet({ due_at: 0 }))
        .execute();
  }
}

/** What applying a configuration would do, without doing it. */
export async function previewConfiguration(
  ledger: Ledger,
  configuration: Configuration,
): Promise<ApplyResult> {
  const current = await loadReviewInputs(ledger, []);
  const { version, operations } = getConfigurationHead(current);
  const before = current.configuration;
  const warnings = listChangedExemptions(before, configuration).map(
    (name) => `This changes which actions of ${name} run without review.`,
  );
  let reopens = 0;
  for (const name of listChangedOperations(before, configuration, operations)) {
    let blockedCount = 0;
    for await (const page of iterateDependentReviews(ledger.db, `operation/${name}`)) {
      const snapshots = page.filter(({ state }) => isOpen(state));
      const base = { ...(await loadReviewInputs(ledger, [])), configuration };
      await preloadStateInputs(ledger, snapshots, base);
      for (const snapshot of snapshots) {
        // Holds one draft at a time: a page's drafts may total hundreds of megabytes.
        base.contents.clear();
        const inputs = await loadReviewInputs(ledger, [{ snapshot }], { base });
        const change = findRoutingChange(snapshot.state, inputs);
        if (change) reopens += 1;
        if (change?.isBlocked) blockedCount += 1;
        // SQLite's queries never yield to the event loop by themselves.
        await yieldToEventLoop();
      }
    }
    if (blockedCount > 0) {
      const reviews = `${blockedCount} open ${blockedCount === 1 ? "review" : "reviews"}`;
      warnings.push(`This blocks ${reviews} of ${name}, for which no new round can open.`);
    }
  }
  warnings.push(
    ...listConfigurationWarnings(configuration),
    ...(await listPrincipalWarnings(ledger, before, configuration)),
  );
  const { removedIds } = diffPrincipals(before.principals, configuration.principals);
  await listCurrentChannels(ledger);
  const { losses } = await findChannelChanges(ledger, before, configuration);
  return {
    version,
    changed: toCanonicalJson(before) !== toCanonicalJson(configuration),
    reopens,
    ...(removedIds.length > 0 && { revokes: removedIds }),
    dropsEvents: losses.reduce((total, { unsentCount }) => total + unsentCount, 0),
    differences: listDifferences(before, configuration),
    warnings: [...warnings, ...losses.map(describeChannelLoss)],
  };
}
