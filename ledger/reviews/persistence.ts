import type { Selectable } from "kysely";
import type { ReviewChange } from "../../domain/review/change.ts";
import {
  decodeReviewState,
  encodeReviewState,
  type ReviewSnapshot,
} from "../../domain/review/snapshot.ts";
import {
  buildAppendWrites,
  deduplicateContent,
  getReviewChain,
  type StoredContent,
} from "../database/chains.ts";
import { defineQuery } from "../database/query-templates.ts";
import type { Queries, Tables } from "../database/tables.ts";
import type { Write } from "../database/writes.ts";
import type { Ledger } from "../ledger.ts";
import { isSearchableEvent } from "../search/documents.ts";
import { buildBacklogWriteById } from "../search/index-backlog.ts";
import { buildTagWrites } from "../search/tags.ts";
import { measureRecordBytes } from "./record-bytes.ts";
import type { SweepSchedule } from "./sweep-schedule.ts";

export interface StoredReview extends ReviewSnapshot {
  /** The sequence number of its last event. */
  seq: number;
}

export interface ReviewRow extends StoredReview, SweepSchedule {
  /** Absent until a new review is inserted. */
  number?: number;
  hash: string;
  snapshot: string;
}

type RowValues = Pick<ReviewRow, "seq" | "hash" | "snapshot" | keyof SweepSchedule>;

export const selectReview = defineQuery((db, id: string, lock: boolean) =>
  db
    .selectFrom("reviews")
    .selectAll()
    .where("id", "=", id)
    .$if(lock, (query) => query.forUpdate()),
);
const insertReview = defineQuery((db, id: string, values: RowValues) =>
  db.insertInto("reviews").values({ id, ...values }),
);
const updateReview = defineQuery((db, id: string, values: Partial<RowValues>) =>
  db.updateTable("reviews").set(values).where("id", "=", id),
);

export function decodeReviewRow(row: Selectable<Tables["reviews"]>): Required<ReviewRow> {
  return { ...row, ...decodeReviewState(row.snapshot) };
}

export async function findReviewRow(
  { db, engine }: Ledger,
  id: string,
  { lock = false } = {},
): Promise<Required<ReviewRow> | undefined> {
  const { rows } = await db.executeQuery(selectReview(db, id, lock && engine === "postgres"));
  return rows[0] && decodeReviewRow(rows[0]);
}

/**
 * Builds the writes that store `change`, and the row that results. For a review that has not been
 * inserted, they leave out whatever `buildInsertWrites` stores.
 */
export async function buildReviewWrites(
  db: Queries,
  row: ReviewRow | undefined,
  change: ReviewChange,
  sweep: SweepSchedule,
): Promise<{ writes: Write[]; nextRow: ReviewRow; isChanged: boolean }> {
  const { state, schedule, events } = change;
  const isInserted = row?.number !== undefined;
  if (events.length > 0) schedule.recordBytes = await measureRecordBytes(db, row, change);
  const snapshot = encodeReviewState(change);
  if (row && snapshot === row.snapshot && events.length === 0) {
    const isRescheduled = isInserted && sweep.sweep_at !== row.sweep_at;
    const writes = isRescheduled ? [updateReview(db, state.id, sweep)] : [];
    return { writes, nextRow: { ...row, ...sweep }, isChanged: false };
  }

  const { tip, writes } = buildAppendWrites(db, getReviewChain(state.id), row, {
    events,
    contents: await deduplicateContents(db, row, change),
    at: state.updatedAt,
  });
  const values = { seq: tip.seq, hash: tip.hash as string, snapshot, ...sweep };
  if (isInserted) {
    writes.push(updateReview(db, state.id, values), ...buildTagWrites(db, row, change));
    if (events.some(isSearchableEvent)) writes.push(buildBacklogWriteById(db, state.id));
  }
  return { writes, nextRow: { number: row?.number, ...values, state, schedule }, isChanged: true };
}

/** Builds the writes that insert a new review and its index entries. */
export function buildInsertWrites(db: Queries, row: ReviewRow): Write[] {
  const { state, seq, hash, snapshot, due_at, sweep_at } = row;
  return [
    insertReview(db, state.id, { seq, hash, snapshot, due_at, sweep_at }),
    ...buildTagWrites(db, undefined, row),
    buildBacklogWriteById(db, state.id),
  ];
}

/** A new round mostly repeats the previous round's draft and its list of earlier attempts. */
function deduplicateContents(
  db: Queries,
  row: ReviewRow | undefined,
  { state: { round }, contents }: ReviewChange,
): Promise<StoredContent[]> {
  const previousDigests = new Map([
    [round.draft, row?.state.round.draft],
    [round.earlier, row?.state.round.earlier],
  ]);
  return Array.fromAsync(contents, (content) =>
    deduplicateContent(db, content, previousDigests.get(content.digest)),
  );
}
