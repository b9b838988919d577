import type { ContextHead } from "../../domain/api/context.ts";
import { diffJson } from "../../domain/pointers.ts";
import { sealContent } from "../../domain/review/events.ts";
import type { Json } from "../../domain/values.ts";
import { appendAdministrationEvent, generateSalt, readContents } from "../database/chains.ts";
import { lockHead, writeHead } from "../database/heads.ts";
import type { Queries } from "../database/tables.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { requestFanOut } from "../reviews/fan-outs.ts";
import { recordContextChange } from "./changes.ts";

/** Among five writers, one is not a proposer, an editor, or the relay of either. */
const maxWriters = 5;

/** The parts of a head that the rules read, so that dependent reviews must be signaled when they change. */
function serializeRuleInputs(head: ContextHead): string {
  return JSON.stringify([
    head.revision,
    head.fields,
    head.isAmbiguous,
    head.unreadable,
    head.writers,
  ]);
}

/**
 * Runs `update` in a transaction that has locked the head of `key`, and stores the `head` that it
 * returns, if any. The head of a new context has revision 0.
 */
export async function updateContextHead<Result>(
  ledger: Ledger,
  key: string,
  update: (transaction: Queries, head: ContextHead) => Promise<Result & { head?: ContextHead }>,
): Promise<Result> {
  const { result, hasChanged } = await runTransaction(ledger.db, async (transaction) => {
    const storedHead = await lockHead(ledger, transaction, "context", key);
    const previousHead = storedHead ?? { revision: 0 };
    const result = await update(transaction, previousHead);
    if (!result.head) return { result, hasChanged: false };
    await writeHead(transaction, `context/${key}`, storedHead, result.head);
    const hasChanged = serializeRuleInputs(result.head) !== serializeRuleInputs(previousHead);
    if (hasChanged) await requestFanOut(transaction, `context/${key}`);
    return { result, hasChanged };
  });
  if (hasChanged) ledger.committed.emit("fanOut");
  return result;
}

/** Stores `facts`, or their deletion. Creates no revision if `facts` equals the stored facts. */
export async function writeFacts(
  ledger: Ledger,
  transaction: Queries,
  key: string,
  head: ContextHead,
  facts: Json | undefined,
  principal?: string,
): Promise<Pick<ContextHead, "revision" | "facts" | "writers">> {
  const difference = diffJson(await readFacts(transaction, head), facts);
  if (head.revision > 0 && !difference)
    return { revision: head.revision, facts: head.facts, writers: addWriter(head, principal) };
  const revision = head.revision + 1;
  await recordContextChange(transaction, key, revision, difference);
  if (facts === undefined) {
    await appendAdministrationEvent(ledger, transaction, `context/${key}`, {
      type: "context-deleted",
      principal,
      revision,
    });
    return { revision, facts: undefined, writers: undefined };
  }
  const sealedFacts = sealContent(facts, generateSalt());
  await appendAdministrationEvent(
    ledger,
    transaction,
    `context/${key}`,
    { type: "context-written", principal, revision, content: sealedFacts.digest },
    sealedFacts,
  );
  return { revision, facts: sealedFacts.digest, writers: principal ? [principal] : undefined };
}

/** Whoever writes the stored facts again confirms them. A source confirms them for everyone. */
export function addWriter(
  { writers }: ContextHead,
  principal: string | undefined,
): string[] | undefined {
  return writers && principal
    ? [...new Set([...writers, principal])].slice(0, maxWriters)
    : undefined;
}

export async function readFacts(
  db: Queries,
  head: ContextHead | undefined,
): Promise<Json | undefined> {
  return head?.facts ? (await readContents(db, [head.facts])).get(head.facts)?.value : undefined;
}
