import type { Configuration } from "../../domain/config/configuration.ts";
import { toCanonicalJson } from "../../domain/digest.ts";
import { getOwnValue } from "../../domain/values.ts";
import type { Queries } from "../database/tables.ts";
import type { Ledger } from "../ledger.ts";
import { countNotifications } from "./notifications.ts";

export interface ChannelChanges {
  /** New names by old name, for channels whose definition is unchanged. */
  renames: Map<string, string>;
  /** The other channels that end, if they have notifications or unread events. */
  losses: { name: string; unsentCount: number }[];
}

/** Compares the channels of two configurations. The `channels` table must be synced to `before`. */
export async function findChannelChanges(
  ledger: Ledger,
  before: Configuration,
  after: Configuration,
): Promise<ChannelChanges> {
  const oldChannels = before.notifications?.channels ?? {};
  const newChannels = after.notifications?.channels ?? {};
  const addedNames = new Set(Object.keys(newChannels)).difference(
    new Set(Object.keys(oldChannels)),
  );
  const changes: ChannelChanges = { renames: new Map(), losses: [] };
  for (const [name, definition] of Object.entries(oldChannels)) {
    if (getOwnValue(newChannels, name)?.type === definition.type) continue;
    const newName = [...addedNames].find(
      (addedName) => toCanonicalJson(newChannels[addedName]) === toCanonicalJson(definition),
    );
    if (newName) {
      addedNames.delete(newName);
      changes.renames.set(name, newName);
      continue;
    }
    const unsentCount = await countUnsent(ledger, name);
    if (unsentCount > 0) changes.losses.push({ name, unsentCount });
  }
  return changes;
}

/** Counts the events after the channel's cursor first, since a worker may be converting them. */
async function countUnsent(ledger: Ledger, name: string): Promise<number> {
  const cursor = ledger.db.selectFrom("channels").select("position").where("name", "=", name);
  const { eventCount } = await ledger.db
    .selectFrom("events")
    .select(({ fn }) => fn.countAll<number>().as("eventCount"))
    .where((builder) => builder("position", ">", cursor).or("position", "is", null))
    .executeTakeFirstOrThrow();
  return eventCount + (await countNotifications(ledger, { name })).waiting;
}

export function describeChannelLoss({
  name,
  unsentCount,
}: ChannelChanges["losses"][number]): string {
  return `Removing the channel ${name} drops its unsent events (up to ${unsentCount}).`;
}

/** Moves each channel's cursor and notifications to its new name in configuration `version`. */
export async function renameChannels(
  transaction: Queries,
  renames: ChannelChanges["renames"],
  version: number,
): Promise<void> {
  for (const [oldName, newName] of renames) {
    // A channel of the new name may have been removed since the table was synced.
    await transaction.deleteFrom("channels").where("name", "=", newName).execute();
    await transaction.deleteFrom("notices").where("channel", "=", newName).execute();
    await transaction
      .updateTable("channels")
      .set({ name: newName, configuration: version })
      .where("name", "=", oldName)
      .execute();
    await transaction
      .updateTable("notices")
      .set({ channel: newName })
      .where("channel", "=", oldName)
      .execute();
  }
}
