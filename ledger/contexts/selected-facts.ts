import { hashJson } from "../../domain/digest.ts";
import type { ReviewChange } from "../../domain/review/change.ts";
import type { ReviewInputs } from "../../domain/review/inputs.ts";
import { getSelectionKey, type PacketOutline, selectFacts } from "../../domain/review/packet.ts";
import type { Json } from "../../domain/values.ts";
import { readContents } from "../database/chains.ts";
import type { Queries } from "../database/tables.ts";

// `selected_facts` caches the fields that a round shows of a context, so that reading them costs
// their own size and not the context's. A row is deleted together with the facts that it is from.

type Selection = Pick<PacketOutline["contexts"][number], "facts" | "fields">;

/** Caches the selections of the rounds that `change` opens. Other commands run no query. */
export async function storeSelectedFacts(
  transaction: Queries,
  change: ReviewChange,
): Promise<void> {
  const rows = change.events
    .flatMap((event) => (event.type === "round-opened" ? event.outline.contexts : []))
    .filter(({ fields }) => fields)
    .map(({ facts, fields }) => ({
      digest: facts,
      fields: hashJson(fields),
      body: JSON.stringify(selectFacts(change.readContent(facts) as Json, fields)),
    }));
  if (rows.length === 0) return;
  await transaction
    .insertInto("selected_facts")
    .values(rows)
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

/** Undefined for a selection without `fields`, of erased facts, or that release 0.1.0 made. */
async function readCachedSelection(
  db: Queries,
  { facts, fields }: Selection,
): Promise<Json | undefined> {
  if (!fields) return undefined;
  const row = await db
    .selectFrom("selected_facts")
    .select("body")
    .where("digest", "=", facts)
    .where("fields", "=", hashJson(fields))
    .executeTakeFirst();
  return row && JSON.parse(row.body);
}

/** Adds the cached selections of `outline` to `contents`, unless it already has the whole facts. */
export async function loadSelectedFacts(
  db: Queries,
  outline: PacketOutline,
  { contents }: ReviewInputs,
): Promise<void> {
  for (const context of outline.contexts.filter(({ facts }) => !contents.has(facts))) {
    const selection = await readCachedSelection(db, context);
    if (selection !== undefined) contents.set(getSelectionKey(context), selection);
  }
}

/** The facts that a round shows of one context, or undefined if they were erased. */
export async function readSelectedFacts(
  db: Queries,
  selection: Selection,
): Promise<Json | undefined> {
  const cached = await readCachedSelection(db, selection);
  if (cached !== undefined) return cached;
  const content = (await readContents(db, [selection.facts])).get(selection.facts);
  return content && selectFacts(content.value, selection.fields);
}
