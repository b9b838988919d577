import { setImmediate } from "node:timers/promises";
import type { StreamFilter } from "../../domain/api/queries.ts";
import { mayReadResults } from "../../domain/policy/access.ts";
import type { Principal } from "../../domain/principal.ts";
import { type Content, type Entry, hasResultContent } from "../../domain/review/events.ts";
import { type PacketOutline, selectFacts } from "../../domain/review/packet.ts";
import { formatIsoTime } from "../../domain/values.ts";
import {
  listOwnedDigests,
  type Manifest,
  type SignedDocument,
} from "../../domain/verification/record-format.ts";
import type { Signer } from "../../domain/verification/signer.ts";
import { decodeEntry, getReviewChain, iterateContentTexts } from "../database/chains.ts";
import type { Ledger } from "../ledger.ts";
import { listReviews } from "../search/review-list.ts";
import { readCurrentConfiguration } from "./input-loader.ts";
import { type JsonChunks, joinArray, joinObject, serializeValue } from "./json-chunks.ts";
import { findReviewRow } from "./persistence.ts";
import { maxPageBytes, readEntries, readVisibleState } from "./queries.ts";

/** What a record's events reference. */
interface References {
  ownedDigests: string[];
  dependencies: PacketOutline["contexts"];
  resultsWithheld?: true;
}

const recordsPerPage = 20;
const entriesPerQuery = 500;
/** After serializing a longer content, the export yields to the event loop. */
const maxBlockingContentLength = 50_000;

/** Returns a `ReviewRecord` as JSON. Only one of its contents is parsed at a time. */
export async function serializeRecord(
  ledger: Ledger,
  signer: Signer,
  viewer: Principal,
  id: string,
): Promise<{ json: Buffer; signature: string }> {
  const { seq, state } = await readVisibleState(ledger, viewer, id);
  const showsResults = mayReadResults(state, viewer, await readCurrentConfiguration(ledger));
  const references: References = { ownedDigests: [], dependencies: [] };
  const events: JsonChunks[] = [];
  for await (const entry of iterateEntries(ledger, id, seq)) {
    const { event } = entry;
    events.push(serializeValue({ ...entry, signature: signer.signText(entry.hash) }));
    if (!showsResults && hasResultContent(event)) references.resultsWithheld = true;
    else references.ownedDigests.push(...listOwnedDigests(entry));
    if (event.type === "round-opened" && !state.erased)
      references.dependencies.push(...event.outline.contexts);
  }
  const evidence = await serializeEvidence(ledger, references);
  // Retries if an erasure committed between the two reads: it would appear as missing content.
  if (!state.erased && (await readVisibleState(ledger, viewer, id)).state.erased)
    return serializeRecord(ledger, signer, viewer, id);

  const { resultsWithheld } = references;
  const header = { ...buildDocumentHeader(ledger), review: id, signer: signer.publicKey };
  const fields = Object.entries({ ...header, ...(resultsWithheld && { resultsWithheld }) });
  const members = {
    ...Object.fromEntries(fields.map(([name, value]) => [name, serializeValue(value)])),
    ...evidence,
    events: joinArray(events),
  };
  const signature = signer.signText(Buffer.concat(joinObject(members)));
  const json = Buffer.concat(joinObject({ ...members, signature: serializeValue(signature) }));
  return { json, signature };
}

/** Returns as JSON the `RecordPage` that follows the cursor `after`, newest review first. */
export async function serializeRecordPage(
  ledger: Ledger,
  signer: Signer,
  viewer: Principal,
  { after, ...filter }: StreamFilter,
): Promise<Buffer> {
  const query = { ...filter, after, brief: true, limit: recordsPerPage };
  const page = await listReviews(ledger, viewer, query, { includesPastRounds: false });
  const records: JsonChunks[] = [];
  const signatures: Manifest["manifest"] = [];
  let { next } = page;
  let bytes = 0;
  for (const review of page.reviews) {
    const { json, signature } = await serializeRecord(ledger, signer, viewer, review.id);
    records.push([json]);
    signatures.push({ review: review.id, signature });
    bytes += json.length;
    if (bytes > maxPageBytes && review !== page.reviews.at(-1)) {
      next = String((await findReviewRow(ledger, review.id))?.number);
      break;
    }
  }
  const manifest = signer.sign({
    ...buildDocumentHeader(ledger),
    exportedBy: viewer.id,
    filter,
    after: after ?? null,
    next,
    manifest: signatures,
  });
  return Buffer.concat(
    joinObject({ manifest: serializeValue(manifest), records: joinArray(records) }),
  );
}

function buildDocumentHeader({ id, now }: Ledger): Omit<SignedDocument, "signer" | "signature"> {
  return { format: 1, ledger: id, exportedAt: formatIsoTime(now()) };
}

/** Yields to the event loop between queries, which SQLite's synchronous driver would not. */
async function* iterateEntries(ledger: Ledger, id: string, lastSeq: number): AsyncGenerator<Entry> {
  for (let seq = 0; seq < lastSeq; seq += entriesPerQuery) {
    const limit = Math.min(entriesPerQuery, lastSeq - seq);
    yield* await readEntries(ledger, getReviewChain(id), seq, limit);
    await setImmediate();
  }
}

/** Includes only the context fields that the packets showed: the viewer may not read the others. */
async function serializeEvidence(
  ledger: Ledger,
  { ownedDigests, dependencies }: References,
): Promise<Record<"contents" | "excerpts" | "erasures", JsonChunks>> {
  const contents: Record<string, JsonChunks> = {};
  const excerpts: Record<string, JsonChunks> = {};
  const unreadDependencies = Map.groupBy(dependencies, ({ facts }) => facts);
  const digests = [...ownedDigests, ...unreadDependencies.keys()];
  for await (const { digest, text } of iterateContentTexts(ledger.db, digests)) {
    const dependents = unreadDependencies.get(digest);
    unreadDependencies.delete(digest);
    const content: Content = JSON.parse(text);
    if (!dependents || dependents.some(({ fields }) => !fields))
      contents[digest] = serializeValue(content);
    const shownFields = dependents?.flatMap(({ fields = [] }) => fields) ?? [];
    if (shownFields.length > 0)
      excerpts[digest] = serializeValue(selectFacts(content.value, shownFields));
    if (text.length > maxBlockingContentLength) await setImmediate();
  }
  const erasedKeys = new Set([...unreadDependencies.values()].flat().map(({ key }) => key));
  const erasures = await Array.fromAsync(erasedKeys, (key) => readLatestErasure(ledger, key));
  return {
    contents: joinObject(contents),
    excerpts: joinObject(excerpts),
    erasures: serializeValue(erasures.flat()),
  };
}

async function readLatestErasure({ db }: Ledger, key: string): Promise<Entry[]> {
  const rows = await db
    .selectFrom("events")
    .selectAll()
    .where("chain", "=", `context/${key}`)
    .where("type", "=", "context-erased")
    .orderBy("seq", "desc")
    .limit(1)
    .execute();
  return rows.map(decodeEntry);
}
