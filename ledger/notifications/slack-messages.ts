import type { Selectable } from "kysely";
import type { Tables } from "../database/tables.ts";
import type { Ledger } from "../ledger.ts";
import { buildWatchTag } from "../search/tags.ts";

export type SlackMessage = Selectable<Tables["slack_messages"]>;
type MessageKey = Pick<SlackMessage, "review" | "recipient">;

export function findSlackMessage(
  { db }: Ledger,
  { review, recipient }: MessageKey,
): Promise<SlackMessage | undefined> {
  return db
    .selectFrom("slack_messages")
    .selectAll()
    .where((builder) => builder.and({ review, recipient }))
    .executeTakeFirst();
}

export async function saveSlackMessage({ db }: Ledger, message: SlackMessage): Promise<void> {
  await db
    .insertInto("slack_messages")
    .values(message)
    .onConflict((conflict) => conflict.columns(["review", "recipient"]).doUpdateSet(message))
    .execute();
}

export async function deleteSlackMessage(
  { db }: Ledger,
  { review, recipient }: MessageKey,
): Promise<void> {
  await db
    .deleteFrom("slack_messages")
    .where((builder) => builder.and({ review, recipient }))
    .execute();
}

/**
 * Lists the messages that an event on `chain` can outdate: those of its review, of the reviews that
 * depend on its context or, for a principal or the configuration, of pending reviews.
 */
export function listAffectedSlackMessages({ db }: Ledger, chain: string): Promise<MessageKey[]> {
  const kind = chain.split("/", 1)[0] as string;
  const name = chain.slice(kind.length + 1);
  const messages = db.selectFrom("slack_messages").select(["review", "recipient"]);
  if (kind === "review") return messages.where("review", "=", name).execute();
  const reviewIds = db
    .selectFrom("tags")
    .innerJoin("reviews", "reviews.number", "tags.review")
    .select("reviews.id")
    .where("tag", "=", kind === "context" ? buildWatchTag(chain) : "status:pending");
  return messages
    .where("review", "in", reviewIds)
    .$if(kind === "principal", (query) => query.where("recipient", "=", name))
    .execute();
}
