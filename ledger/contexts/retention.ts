import type { ReviewChange } from "../../domain/review/change.ts";
import { getHead } from "../../domain/review/inputs.ts";
import type { Queries } from "../database/tables.ts";
import { WriteConflictError } from "../database/transactions.ts";

/* `unshown_facts` lists the pulled revisions that no round has shown. Only those are discarded. */

/** Keeps the pulled facts that a round of `change` opens on. Other commands run no query. */
export async function retainPulledFacts(
  transaction: Queries,
  { events, inputs }: ReviewChange,
): Promise<void> {
  const digests = events
    .flatMap((event) => (event.type === "round-opened" ? event.outline.contexts : []))
    .filter(({ key }) => getHead(inputs, "context", key)?.lastRecordedRead)
    .map(({ facts }) => facts);
  for (const digest of digests.toSorted()) {
    // Waits for a concurrent `discardUnshownFacts`, or makes it wait.
    await transaction.deleteFrom("unshown_facts").where("digest", "=", digest).execute();
    const content = await transaction
      .selectFrom("contents")
      .select("digest")
      .where("digest", "=", digest)
      .executeTakeFirst();
    if (!content)
      throw new WriteConflictError(`Facts ${digest} were discarded after they were read.`);
  }
}

/** Deletes the unshown facts of the revisions before `beforeRevision`, and returns their digests. */
export async function discardUnshownFacts(
  transaction: Queries,
  key: string,
  beforeRevision: number,
): Promise<string[]> {
  const rows = await transaction
    .deleteFrom("unshown_facts")
    .where("key", "=", key)
    .where("revision", "<", beforeRevision)
    .returning("digest")
    .execute();
  const digests = rows.map(({ digest }) => digest);
  if (digests.length > 0)
    await transaction.deleteFrom("contents").where("digest", "in", digests).execute();
  return digests;
}
