import type { Selectable } from "kysely";
import type { Configuration } from "../../domain/config/configuration.ts";
import type { ChannelDefinition } from "../../domain/config/notifications.ts";
import { getConfigurationHead } from "../../domain/review/inputs.ts";
import { getOwnValue, parseDurationMs } from "../../domain/values.ts";
import { readContents } from "../database/chains.ts";
import { lockHead } from "../database/heads.ts";
import type { Queries, Tables } from "../database/tables.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { getFeedEndPosition } from "../reviews/feed.ts";
import { loadReviewInputs } from "../reviews/input-loader.ts";

export interface Channel extends Selectable<Tables["channels"]> {
  definition: ChannelDefinition;
  remindAfterMs: number;
}

/** Lists the channels of the current configuration, each with its feed position. */
export async function listCurrentChannels(ledger: Ledger): Promise<Channel[]> {
  for (;;) {
    const inputs = await loadReviewInputs(ledger, []);
    const { version } = getConfigurationHead(inputs);
    const { channels = {}, remindAfter = "" } = inputs.configuration.notifications ?? {};
    const rows = await ledger.db.selectFrom("channels").selectAll().orderBy("name").execute();
    const isSynced =
      rows.length === Object.keys(channels).length &&
      rows.every((row) => row.configuration === version);
    if (isSynced) {
      return rows.map((row) => ({
        ...row,
        definition: channels[row.name] as ChannelDefinition,
        remindAfterMs: parseDurationMs(remindAfter),
      }));
    }
    await syncChannels(ledger, version, channels);
  }
}

/**
 * Updates the `channels` table to configuration `version`. A new channel starts at the feed
 * position of the configuration that added it, however much later this runs.
 */
async function syncChannels(
  ledger: Ledger,
  version: number,
  channels: Record<string, ChannelDefinition>,
): Promise<void> {
  await getFeedEndPosition(ledger);
  await runTransaction(ledger.db, async (db) => {
    if ((await lockHead(ledger, db, "configuration", "current"))?.version !== version) return;
    const rows = await db.selectFrom("channels").select(["name", "configuration"]).execute();
    for (const name of new Set([...rows.map((row) => row.name), ...Object.keys(channels)])) {
      const syncedVersion = rows.find((row) => row.name === name)?.configuration;
      if (syncedVersion === version) continue;
      const definition = getOwnValue(channels, name);
      const position =
        definition && (await findStartPosition(db, name, definition, syncedVersion ?? 0));
      if (definition && position === undefined) {
        await resumeChannel(ledger, db, name, version);
        continue;
      }
      await db.deleteFrom("notices").where("channel", "=", name).execute();
      await db.deleteFrom("channels").where("name", "=", name).execute();
      if (position !== undefined)
        await db
          .insertInto("channels")
          .values({ name, configuration: version, position })
          .execute();
    }
  });
}

/**
 * Finds the feed position of the configuration that added the channel. Returns undefined if the
 * channel has existed continuously since `syncedVersion`.
 */
async function findStartPosition(
  db: Queries,
  name: string,
  { type }: ChannelDefinition,
  syncedVersion: number,
): Promise<number | undefined> {
  const configurationEvents = await db
    .selectFrom("events")
    .select(["event", "position"])
    .where("chain", "=", "configuration")
    .orderBy("seq", "desc")
    .execute();
  let startPosition: number | undefined;
  for (const { event, position } of configurationEvents) {
    const { version, content } = JSON.parse(event);
    if (version < syncedVersion) break;
    const configuration = (await readContents(db, [content])).get(content)?.value as Configuration;
    if (getOwnValue(configuration.notifications?.channels, name)?.type !== type)
      return startPosition;
    startPosition = position as number;
  }
  return undefined;
}

/** Retries failed notifications immediately, because the new configuration may fix the channel. */
async function resumeChannel(
  { now }: Ledger,
  db: Queries,
  name: string,
  configuration: number,
): Promise<void> {
  await db
    .updateTable("channels")
    .set({ configuration, failures: 0, paused_until: 0 })
    .where("name", "=", name)
    .execute();
  await db
    .updateTable("notices")
    .set({ due_at: now() })
    .where("channel", "=", name)
    .where("tries", ">", 0)
    .where("due_at", "is not", null)
    .execute();
}
