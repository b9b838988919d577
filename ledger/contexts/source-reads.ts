import type { ContextHead } from "../../domain/api/context.ts";
import type { SourceDefinition } from "../../domain/config/sources.ts";
import { type FieldSelection, mergeFields, projectFacts } from "../../domain/context-fields.ts";
import { hashText } from "../../domain/digest.ts";
import { type Json, parseDurationMs } from "../../domain/values.ts";
import type { Queries } from "../database/tables.ts";
import type { Ledger } from "../ledger.ts";
import { listDependentReviews } from "../search/tags.ts";
import { redactReadError } from "./read-errors.ts";
import { discardUnshownFacts } from "./retention.ts";
import { updateContextHead, writeFacts } from "./revisions.ts";

/** A read that is unrecorded this long after its timeout is taken as lost, and is due again. */
const leaseMarginMs = 5000;
const initialRetryDelayMs = 2000;
const maxRetryDelayMs = 60_000;
const maxScannedDependents = 100;

export interface ReadRequest {
  key: string;
  source: SourceDefinition;
  /** The fields to store, in addition to those that earlier reads requested. */
  fields: FieldSelection;
  /** Reads only if the periodic pull is due, so that one worker among several does. */
  onlyIfDue?: boolean;
}

export interface ReadFailure {
  /** May name the source's address, so it is for operators only. */
  error: string;
  /** The number of consecutive failed reads. */
  failureCount: number;
}

type ReadResult = { readNumber: number; readAt: number } & ({ facts: Json } | { error: string });

/**
 * Reads a context from its source with no lock held. Afterwards, the head has the result of this
 * read or of one that started later. The ledger numbers the reads, since processes' clocks differ.
 */
export async function readSource(
  ledger: Ledger,
  request: ReadRequest,
): Promise<ReadFailure | undefined> {
  const { key, source } = request;
  if (!ledger.sources)
    throw new Error(`Cannot pull ${key}: openLedger was called without sources.`);
  const readNumber = await startRead(ledger, request);
  if (readNumber === undefined) return undefined;
  const readAt = ledger.now();
  const response = await ledger.sources.read(source, key).then(
    (facts) => ({ facts }),
    (error: Error) => ({ error: error.message.replace(/\.$/, "") }),
  );
  return finishRead(ledger, request, { readNumber, readAt, ...response });
}

/** Returns the read's number, or undefined if it must not start. */
async function startRead(
  ledger: Ledger,
  { key, source, fields, onlyIfDue }: ReadRequest,
): Promise<number | undefined> {
  const { head } = await updateContextHead<{ head?: ContextHead }>(
    ledger,
    key,
    async (transaction, head) => {
      const pull = await findPull(transaction, key);
      if (onlyIfDue && !(pull && pull.dueAt <= ledger.now())) return {};
      const mergedFields = pull ? mergeFields(pull.fields, fields) : fields;
      // A proposal that requested more fields has had a whole interval to commit.
      const requestedFields = onlyIfDue
        ? await narrowFields(transaction, key, mergedFields)
        : mergedFields;
      await upsertPull(ledger, transaction, key, {
        due_at: ledger.now() + parseDurationMs(source.timeout) + leaseMarginMs,
        fields: requestedFields ? JSON.stringify(requestedFields) : null,
      });
      return { head: { ...head, lastStartedRead: (head.lastStartedRead ?? 0) + 1 } };
    },
  );
  return head?.lastStartedRead;
}

/** The fields of `key` that live reviews depend on. With many dependents, `fields` is kept. */
async function narrowFields(
  transaction: Queries,
  key: string,
  fields: FieldSelection,
): Promise<FieldSelection> {
  const dependents = await listDependentReviews(
    transaction,
    `context/${key}`,
    0,
    maxScannedDependents,
  );
  const isAwaited = dependents.some(({ schedule }) => schedule.missingContextKey === key);
  if (isAwaited || dependents.length === 0 || dependents.length === maxScannedDependents)
    return fields;
  return dependents
    .flatMap(({ state: { round } }) => [...round.contexts, ...(round.preconditions ?? [])])
    .filter((context) => context.key === key)
    .reduce<FieldSelection>((selection, context) => mergeFields(selection, context.fields), []);
}

async function finishRead(
  ledger: Ledger,
  { key, source }: ReadRequest,
  result: ReadResult,
): Promise<ReadFailure | undefined> {
  const { readNumber, readAt } = result;
  const intervalMs = parseDurationMs(source.every);
  const { failure } = await updateContextHead<{ failure?: ReadFailure }>(
    ledger,
    key,
    async (transaction, head) => {
      if ((head.lastRecordedRead ?? 0) > readNumber) return {};
      const pull = await findPull(transaction, key);
      const recordedHead = { ...head, lastRecordedRead: readNumber, readAt };
      if ("facts" in result) {
        await upsertPull(ledger, transaction, key, { due_at: readAt + intervalMs, failures: 0 });
        const written = await storeFacts(
          ledger,
          transaction,
          key,
          head,
          result.facts,
          pull?.fields,
        );
        const cleared = { unreadable: undefined, readError: undefined, isAmbiguous: undefined };
        return { head: { ...recordedHead, ...written, ...cleared } };
      }
      const { error } = result;
      const failureCount = (pull?.failureCount ?? 0) + 1;
      const due_at = ledger.now() + Math.min(getRetryDelayMs(key, failureCount), intervalMs);
      await upsertPull(ledger, transaction, key, { due_at, failures: failureCount });
      return {
        head: { ...recordedHead, unreadable: redactReadError(error), readError: error },
        failure: { error, failureCount },
      };
    },
  );
  return failure;
}

async function storeFacts(
  ledger: Ledger,
  transaction: Queries,
  key: string,
  head: ContextHead,
  facts: Json,
  fields: FieldSelection,
): Promise<Pick<ContextHead, "revision" | "facts" | "writers" | "fields">> {
  const written = await writeFacts(ledger, transaction, key, head, projectFacts(facts, fields));
  const { revision, facts: digest } = written;
  if (digest && revision !== head.revision) {
    await transaction.insertInto("unshown_facts").values({ digest, key, revision }).execute();
    // The previous revision remains for a command that has read its head and not yet its facts.
    await discardUnshownFacts(transaction, key, head.revision);
  }
  return { ...written, fields };
}

/** Exponential backoff. The jitter, a hash, separates contexts that failed together. */
function getRetryDelayMs(key: string, failureCount: number): number {
  const delayMs = Math.min(initialRetryDelayMs * 2 ** (failureCount - 1), maxRetryDelayMs);
  const jitter = Number.parseInt(hashText(`${key}/${failureCount}`).slice(-2), 16) / 512;
  return Math.round(delayMs * (1 - jitter));
}

async function findPull(
  transaction: Queries,
  key: string,
): Promise<{ dueAt: number; failureCount: number; fields: FieldSelection } | undefined> {
  const row = await transaction
    .selectFrom("pulls")
    .select(["due_at as dueAt", "failures as failureCount", "fields"])
    .where("key", "=", key)
    .executeTakeFirst();
  return row && { ...row, fields: row.fields === null ? undefined : JSON.parse(row.fields) };
}

async function upsertPull(
  { now }: Ledger,
  transaction: Queries,
  key: string,
  columns: { due_at: number; failures?: number; fields?: string | null },
): Promise<void> {
  const row = { ...columns, scheduled_at: now() };
  await transaction
    .insertInto("pulls")
    .values({ key, ...row })
    .onConflict((conflict) => conflict.column("key").doUpdateSet(row))
    .execute();
}
