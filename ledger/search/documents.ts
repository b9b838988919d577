import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { hashText } from "../../domain/digest.ts";
import type { Principal } from "../../domain/principal.ts";
import { hasResultContent, type ReviewEvent } from "../../domain/review/events.ts";
import { type Draft, getSelectionKey } from "../../domain/review/packet.ts";
import type { ReviewState } from "../../domain/review/state.ts";
import type { Json } from "../../domain/values.ts";
import { readSelectedFacts } from "../contexts/selected-facts.ts";
import { getReviewChain, iterateContentTexts } from "../database/chains.ts";
import { readHeads } from "../database/heads.ts";
import type { Queries } from "../database/tables.ts";
import { addIndexTerms, maxIndexTerms } from "./terms.ts";

/** Any number of reviews can show one large context, and each has a document of its own. */
const maxFactsLength = 32_000;
/** The characters that are tokenized in one turn of the event loop, up to the next space. */
const sliceLength = 32_000;
const principalKeys = ["principal", "via", "claimant", "settledBy"];

/** What the text index holds for one review. */
export interface SearchDocument {
  terms: string[];
  /** The `terms` that occur only in results, which not every reader of the review may see. */
  resultTerms: string[];
  /** A viewer who has one of these may read the results. */
  resultScopes: string[];
}

/** A term that no query produces. It marks documents for the ledger's own lookups. */
function buildMarkerTerm(name: string): string {
  return `#${hashText(name).slice(-24)}`;
}

/** Everyone who may read the results of `operation` or, with `proposer`, only that principal. */
export function buildResultScope(operation: string, proposer?: string): string {
  return buildMarkerTerm(JSON.stringify([operation, proposer]));
}

export function buildContextMarker(key: string): string {
  return buildMarkerTerm(`context/${key}`);
}

/** Whether appending `event` can change the review's document. */
export function isSearchableEvent(event: ReviewEvent): boolean {
  return (
    ["round-opened", "claimed"].includes(event.type) ||
    Object.entries(event).some(
      ([key, value]) => value && ["content", ...principalKeys].includes(key),
    )
  );
}

interface History {
  state: ReviewState;
  events: ReviewEvent[];
  eventsByDigest: Map<string, ReviewEvent>;
}

type SearchedReview = { state: ReviewState; seq: number };
type Texts = AsyncIterable<{ digest: string; text: string }>;

/** The document of the review's events up to `seq`, with the content that has not been erased. */
export async function buildSearchDocument(
  db: Queries,
  review: SearchedReview,
): Promise<SearchDocument> {
  return (await iterateSearchDocuments(db, [review]).next()).value as SearchDocument;
}

/** Yields the document of each of `reviews`, in order. They share their queries. */
export async function* iterateSearchDocuments(
  db: Queries,
  reviews: SearchedReview[],
): AsyncGenerator<SearchDocument> {
  const chains = reviews.map(({ state }) => getReviewChain(state.id));
  const rows = await db
    .selectFrom("events")
    .select(["chain", "seq", "event"])
    .where("chain", "in", chains)
    .execute();
  const rowsByChain = Map.groupBy(rows, ({ chain }) => chain);
  const histories = reviews.map(({ state, seq }) => {
    const events = (rowsByChain.get(getReviewChain(state.id)) ?? [])
      .filter((row) => row.seq <= seq)
      .map(({ event }): ReviewEvent => JSON.parse(event));
    return { state, events, eventsByDigest: indexByContent(events) };
  });
  const people = await readHeads(
    db,
    listPrincipalIds(histories.flatMap(({ events }) => events)).map(
      (id) => `principal/${id}` as const,
    ),
  );
  const contents = iterateContentTexts(
    db,
    histories.flatMap(({ eventsByDigest }) => [...eventsByDigest.keys()]),
  );
  let next = await contents.next();
  async function* takeContents(digests: History["eventsByDigest"]): Texts {
    for (; !next.done && digests.has(next.value.digest); next = await contents.next())
      yield next.value;
  }
  for (const history of histories)
    yield buildDocument(db, history, people, takeContents(history.eventsByDigest));
}

/** Drafts are the largest content, so they come last, newest first. */
function indexByContent(events: ReviewEvent[]): Map<string, ReviewEvent> {
  const orderedEvents = events
    .toReversed()
    .sort((a, b) => Number(hasDraft(a)) - Number(hasDraft(b)));
  return new Map(
    orderedEvents.flatMap((event) =>
      "content" in event && event.content ? [[event.content, event]] : [],
    ),
  );
}

async function buildDocument(
  db: Queries,
  { state, events, eventsByDigest }: History,
  people: Map<string, unknown>,
  contents: Texts,
): Promise<SearchDocument> {
  const principalIds = listPrincipalIds(events);
  const outlines = events.flatMap((event) => (event.type === "round-opened" ? event.outline : []));
  const terms = new Set<string>();
  const resultTerms = new Set<string>();

  const identifiers = [
    state.id,
    ...outlines.map(({ operation }) => operation),
    ...events.flatMap((event) => (event.type === "claimed" ? event.operationId : [])),
    ...principalIds,
    ...principalIds.map((id) => (people.get(`principal/${id}`) as Principal | undefined)?.name),
  ];
  addIndexTerms(terms, identifiers.join(" "));

  const contexts = state.erased ? [] : outlines.toReversed().flatMap((outline) => outline.contexts);
  const contextsBySelection = new Map(contexts.map((item) => [getSelectionKey(item), item]));
  for (const context of contextsBySelection.values()) {
    const facts = await readSelectedFacts(db, context);
    terms.add(buildContextMarker(context.key));
    addIndexTerms(terms, [context.key, ...listTexts(facts)].join(" ").slice(0, maxFactsLength));
  }

  const indexedTexts = new Set<string>();
  for await (const { digest, text } of contents) {
    const event = eventsByDigest.get(digest) as ReviewEvent;
    const texts = listContentTexts(event, JSON.parse(text).value);
    if (hasResultContent(event)) await addTexts(resultTerms, new Set(), texts);
    else await addTexts(terms, indexedTexts, texts);
  }

  const { operation } = state.round;
  return {
    terms: [...terms.union(resultTerms)],
    resultTerms: [...resultTerms.difference(terms)],
    resultScopes: [buildResultScope(operation), buildResultScope(operation, state.proposer)],
  };
}

/** Skips `indexedTexts`, since revisions mostly repeat each other. Yields during a large content. */
async function addTexts(
  terms: Set<string>,
  indexedTexts: Set<string>,
  texts: string[],
): Promise<void> {
  if (terms.size >= maxIndexTerms) return;
  const newTexts = new Set(texts).difference(indexedTexts);
  for (const text of newTexts) indexedTexts.add(text);
  const text = [...newTexts].join(" ");
  for (let start = 0, end = 0; start < text.length; start = end) {
    if (start > 0) await yieldToEventLoop();
    end = text.indexOf(" ", start + sliceLength) + 1 || text.length;
    addIndexTerms(terms, text.slice(start, end));
  }
}

/** Everyone who acted in `events`. */
function listPrincipalIds(events: ReviewEvent[]): string[] {
  const ids = events.flatMap((event) =>
    principalKeys.flatMap((key) => Reflect.get(event, key) ?? []),
  );
  return [...new Set(ids)];
}

function hasDraft({ type }: ReviewEvent): boolean {
  return type === "proposed" || type === "revised";
}

/** Leaves out salts, signatures and the field names of the record's own structure. */
function listContentTexts(event: ReviewEvent, content: Json): string[] {
  if (["decided", "overridden", "followed-up"].includes(event.type))
    return listTexts((content as { reason?: string }).reason);
  if (!hasDraft(event)) return listTexts(content);
  const { action, labels, contexts, displayTitle } = content as Draft;
  const { target, title, description, payload, attachments = [] } = action;
  return listTexts([
    [target, title, displayTitle, description, labels, payload],
    attachments.map(Object.values),
    contexts.map(({ reason }) => reason),
  ]);
}

/** Every key and scalar value in `value`. */
function listTexts(value: unknown, texts: string[] = []): string[] {
  if (value === undefined || value === null) return texts;
  if (typeof value !== "object") texts.push(String(value));
  else
    for (const item of Array.isArray(value) ? value : Object.entries(value)) listTexts(item, texts);
  return texts;
}
