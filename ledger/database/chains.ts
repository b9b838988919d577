import { randomBytes } from "node:crypto";
import { type Insertable, type Selectable, sql } from "kysely";
import { hashJson } from "../../domain/digest.ts";
import type {
  AdministrationEvent,
  Content,
  Entry,
  SealedContent,
} from "../../domain/review/events.ts";
import { formatIsoTime } from "../../domain/values.ts";
import type { Ledger } from "../ledger.ts";
import { decodeDelta, encodeDelta } from "./content-delta.ts";
import { defineQuery } from "./query-templates.ts";
import type { Queries, Tables } from "./tables.ts";
import { executeWrites, type Write } from "./writes.ts";

export interface ChainTip {
  seq: number;
  hash: string | null;
}

/** With `base`, `text` is a delta from the content with that digest. */
export type StoredContent = Pick<SealedContent, "digest" | "text"> & { base?: string };

export function generateSalt(): string {
  return randomBytes(16).toString("base64url");
}

export function getReviewChain(id: string): string {
  return `review/${id}`;
}

const insertEvents = defineQuery((db, rows: Insertable<Tables["events"]>[]) =>
  db.insertInto("events").values(rows),
);
const insertContents = defineQuery((db, rows: Tables["contents"][]) =>
  db.insertInto("contents").values(rows),
);

/** Builds the inserts of `events` and `contents`. Two writers from one `tip` violate the `(chain, seq)` key. */
export function buildAppendWrites(
  transaction: Queries,
  chain: string,
  tip: ChainTip | undefined,
  { events, contents, at }: { events: Entry["event"][]; contents: StoredContent[]; at: string },
): { tip: ChainTip; writes: Write[] } {
  let { seq, hash } = tip ?? { seq: 0, hash: null };
  const eventRows = events.map((event) => {
    const link = { chain, seq: ++seq, at, previous: hash };
    hash = hashJson({ ...link, event });
    return { ...link, hash, type: event.type, event: JSON.stringify(event) };
  });
  const contentRows = contents.map(({ digest, text, base = null }) => ({
    digest,
    chain,
    body: text,
    base,
  }));
  const writes: Write[] = [];
  if (eventRows.length > 0) writes.push(insertEvents(transaction, eventRows));
  if (contentRows.length > 0) writes.push(insertContents(transaction, contentRows));
  return { tip: { seq, hash }, writes };
}

/** Records a change to a context, a principal or the configuration. */
export async function appendAdministrationEvent(
  ledger: Ledger,
  transaction: Queries,
  chain: string,
  event: AdministrationEvent,
  ...contents: SealedContent[]
): Promise<void> {
  const tip = await transaction
    .selectFrom("events")
    .select(["seq", "hash"])
    .where("chain", "=", chain)
    .orderBy("seq", "desc")
    .limit(1)
    .executeTakeFirst();
  const { writes } = buildAppendWrites(transaction, chain, tip, {
    events: [event],
    contents,
    at: formatIsoTime(ledger.now()),
  });
  await executeWrites(transaction, writes);
}

export function decodeEntry({
  chain,
  seq,
  at,
  event,
  previous,
  hash,
}: Selectable<Tables["events"]>): Entry {
  return { chain, seq, at, event: JSON.parse(event), previous, hash };
}

/** Shorter content is stored whole, which saves a query. */
const minDeltaLength = 2048;

/**
 * Encodes `content` as a delta from the content `previousDigest`, or from that one's base, so a base
 * is never a delta itself. Both must be on one chain, so that an erasure deletes them together.
 */
export async function deduplicateContent(
  db: Queries,
  content: SealedContent,
  previousDigest: string | undefined,
): Promise<StoredContent> {
  if (!previousDigest || content.text.length < minDeltaLength) return content;
  const baseDigest = db
    .selectFrom("contents")
    .select(db.fn.coalesce("base", "digest").as("digest"))
    .where("digest", "=", previousDigest);
  const base = await db
    .selectFrom("contents")
    .select(["digest", "body"])
    .where("digest", "=", baseDigest)
    .executeTakeFirstOrThrow();
  const delta = encodeDelta(content.text, base.body);
  return delta ? { digest: content.digest, text: delta, base: base.digest } : content;
}

/** Well below both databases' limits on bound parameters per statement. */
const maxDigestsPerQuery = 500;
/** A body that is larger than its share of this is read in a query of its own. */
const maxBytesPerQuery = 4 * 1024 * 1024;

const selectContents = defineQuery((db, digests: string[], maxBodyBytes: number) =>
  db
    .selectFrom("contents")
    .select(["digest", "chain", "base"])
    .select(
      sql<string | null>`case when octet_length(body) <= ${maxBodyBytes} then body end`.as("body"),
    )
    .where("digest", "in", digests),
);

interface ContentText {
  digest: string;
  chain: string;
  /** A `Content` as JSON, with its keys in the order in which they were written. */
  text: string;
}

/** Returns contents by digest. Erased contents are absent from the map. */
export async function readContents(
  db: Queries,
  digests: string[],
): Promise<Map<string, Content & { chain: string }>> {
  const contentsByDigest = new Map<string, Content & { chain: string }>();
  for await (const { digest, chain, text } of iterateContentTexts(db, digests))
    contentsByDigest.set(digest, { ...JSON.parse(text), chain });
  return contentsByDigest;
}

/** Yields each content once, in the order of `digests`, in bounded memory. Erased contents are skipped. */
export async function* iterateContentTexts(
  db: Queries,
  digests: string[],
): AsyncGenerator<ContentText> {
  let lastRead: { digest: string; body: string } | undefined;
  const readBody = async (digest: string): Promise<string | undefined> => {
    if (lastRead?.digest !== digest) {
      lastRead = await db
        .selectFrom("contents")
        .select(["digest", "body"])
        .where("digest", "=", digest)
        .executeTakeFirst();
    }
    return lastRead?.body;
  };
  const remainingDigests = [...new Set(digests)];
  while (remainingDigests.length > 0) {
    const batch = remainingDigests.splice(0, maxDigestsPerQuery);
    const maxBodyBytes = Math.floor(maxBytesPerQuery / batch.length);
    const { rows } = await db.executeQuery(selectContents(db, batch, maxBodyBytes));
    const rowsByDigest = Map.groupBy(rows, ({ digest }) => digest);
    for (const { digest, chain, base, body } of batch.flatMap(
      (key) => rowsByDigest.get(key) ?? [],
    )) {
      let text = body ?? (await readBody(digest));
      if (text && base) {
        const baseText = await readBody(base);
        text = baseText && decodeDelta(text, baseText);
      }
      if (text) yield { digest, chain, text };
    }
  }
}
