import type { ContextHead, ContextWrite } from "../../domain/api/context.ts";
import {
  type ContextVersion,
  compareVersions,
  isTimeVersion,
} from "../../domain/context-version.ts";
import { hashJson } from "../../domain/digest.ts";
import { diffJson } from "../../domain/pointers.ts";
import { assertAllowed } from "../../domain/policy/access.ts";
import { hasPermission, type Principal } from "../../domain/principal.ts";
import { Problem } from "../../domain/problem.ts";
import type { Queries } from "../database/tables.ts";
import type { Ledger } from "../ledger.ts";
import { addWriter, readFacts, updateContextHead, writeFacts } from "./revisions.ts";

/** How long a retry of a write with an `id` is recognized. */
const writeIdRetentionMs = 7 * 86_400_000;

interface WriteResult {
  revision: number;
  head?: ContextHead;
  hasConflict?: boolean;
}

/** Without `facts`, the context is deleted. Once this commits, no dependent round can be claimed. */
export async function writeContext(
  ledger: Ledger,
  writer: Principal,
  key: string,
  write: Partial<ContextWrite>,
): Promise<{ revision: number }> {
  assertAllowed(
    hasPermission(writer, "writesContexts", key),
    `${writer.id} may not write the context ${key}: that takes a grant under "writesContexts".`,
  );
  const { id, facts, version } = write;
  // A version already orders a retry. An `id` that is reused for other facts makes a new write.
  const fingerprint = id && version === undefined && hashJson({ id, writer: writer.id, facts });
  const { revision, hasConflict } = await updateContextHead(ledger, key, (transaction, head) => {
    const apply = (): Promise<WriteResult> =>
      applyWrite(ledger, transaction, key, head, write, writer.id);
    return fingerprint ? applyOnce(ledger, transaction, key, fingerprint, apply) : apply();
  });
  // Thrown after the commit, which has marked the context as ambiguous.
  if (hasConflict) {
    throw new Problem(
      "conflict",
      `/version: version ${version} of ${key} was written with other facts. Dependent reviews wait until a higher version is written.`,
    );
  }
  return { revision };
}

async function applyWrite(
  ledger: Ledger,
  transaction: Queries,
  key: string,
  head: ContextHead,
  { facts, version }: Partial<ContextWrite>,
  writerId: string,
): Promise<WriteResult> {
  if (facts === undefined && version === undefined) {
    // A deletion with a version leaves a tombstone instead, since the write may arrive after it.
    if (head.revision === 0) throw new Problem("not-found", `There is no context ${key}.`);
  } else if (head.version !== undefined && !isLaterVersion(key, version, head.version)) {
    const { revision } = head;
    return diffJson(await readFacts(transaction, head), facts)
      ? { revision, head: { ...head, isAmbiguous: true }, hasConflict: true }
      : { revision, head: { ...head, writers: addWriter(head, writerId) } };
  }
  const written = await writeFacts(ledger, transaction, key, head, facts, writerId);
  return {
    revision: written.revision,
    head: {
      ...head,
      ...written,
      fields: undefined,
      version: version ?? head.version,
      isAmbiguous: undefined,
    },
  };
}

/** Returns false if the versions are equal. Throws if `version` is earlier, or has no order. */
function isLaterVersion(
  key: string,
  version: ContextVersion | undefined,
  storedVersion: ContextVersion,
): boolean {
  if (version === undefined)
    throw new Problem("invalid", `/version: is required, since ${key} has been written with one.`);
  if (isTimeVersion(version) !== isTimeVersion(storedVersion)) {
    const expectedType = isTimeVersion(storedVersion) ? "time" : "number";
    throw new Problem(
      "invalid",
      `/version: must be a ${expectedType}, since ${key} is at version ${storedVersion}.`,
    );
  }
  const order = compareVersions(version, storedVersion);
  if (order < 0)
    throw new Problem("stale", `/version: ${key} is already at version ${storedVersion}.`);
  return order > 0;
}

/** Returns the stored result of the write with `fingerprint`, or calls `apply` and stores its result. */
async function applyOnce(
  { now }: Ledger,
  transaction: Queries,
  key: string,
  fingerprint: string,
  apply: () => Promise<WriteResult>,
): Promise<WriteResult> {
  const storedResult = await transaction
    .selectFrom("context_writes")
    .select("revision")
    .where("key", "=", key)
    .where("fingerprint", "=", fingerprint)
    .executeTakeFirst();
  if (storedResult) return storedResult;
  const result = await apply();
  await transaction
    .deleteFrom("context_writes")
    .where("key", "=", key)
    .where("written_at", "<", now() - writeIdRetentionMs)
    .execute();
  await transaction
    .insertInto("context_writes")
    .values({ key, fingerprint, revision: result.revision, written_at: now() })
    .execute();
  return result;
}
