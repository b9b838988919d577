import { findSource } from "../../domain/config/configuration.ts";
import { type FieldSelection, mergeFields } from "../../domain/context-fields.ts";
import { runWithPrecondition } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { readCurrentConfiguration } from "../reviews/input-loader.ts";
import { type ReadRequest, readSource } from "./source-reads.ts";

/** How long a read waits for the previous one, so that a hung read does not delay it by a timeout. */
const maxQueueDelayMs = 2000;

interface SharedRead {
  request: ReadRequest;
  hasStarted: boolean;
  completion: Promise<void>;
}

/** The latest read of each context key, for each open ledger of this process. */
const readsByLedger = new WeakMap<Ledger["committed"], Map<string, SharedRead>>();

/**
 * For each of `contexts`, records the result of a source read that starts after this call, with at
 * least its `fields`. Calls that arrive during a read of one key share the next read.
 */
export async function pullContexts(
  ledger: Ledger,
  contexts: { key: string; fields?: FieldSelection }[],
): Promise<void> {
  const configuration = await readCurrentConfiguration(ledger);
  await Promise.all(
    contexts.map(({ key, fields }) => {
      const source = findSource(configuration, key);
      return source && joinNextRead(ledger, { key, source, fields });
    }),
  );
}

function joinNextRead(ledger: Ledger, request: ReadRequest): Promise<void> {
  const { key, fields } = request;
  const reads = readsByLedger.getOrInsertComputed(ledger.committed, () => new Map());
  const previousRead = reads.get(key);
  if (previousRead && !previousRead.hasStarted) {
    previousRead.request = { ...request, fields: mergeFields(previousRead.request.fields, fields) };
    return previousRead.completion;
  }
  const read: SharedRead = {
    request,
    hasStarted: false,
    completion: waitForRead(previousRead)
      .then(async () => {
        read.hasStarted = true;
        await runWithPrecondition(undefined, () => readSource(ledger, read.request));
      })
      .finally(() => reads.get(key) === read && reads.delete(key)),
  };
  reads.set(key, read);
  return read.completion;
}

/** Resolves when `read` has settled, or after `maxQueueDelayMs`. */
async function waitForRead(read: SharedRead | undefined): Promise<void> {
  if (!read) return;
  const { promise, resolve } = Promise.withResolvers<void>();
  const timer = setTimeout(resolve, maxQueueDelayMs);
  await Promise.race([promise, Promise.allSettled([read.completion])]);
  clearTimeout(timer);
}
