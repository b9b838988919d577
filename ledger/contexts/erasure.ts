import { assertAllowed } from "../../domain/policy/access.ts";
import type { Principal } from "../../domain/principal.ts";
import { Problem } from "../../domain/problem.ts";
import { appendAdministrationEvent } from "../database/chains.ts";
import { lockHead } from "../database/heads.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { purgeErasedPages } from "../reviews/erasure.ts";
import { eraseContextDocuments } from "../search/index-backlog.ts";
import { iterateDependentReviews } from "../search/tags.ts";
import { eraseContextChanges } from "./changes.ts";

/** Erases the facts of every revision but the current one. */
export async function eraseContextHistory(
  ledger: Ledger,
  principal: Principal,
  key: string,
): Promise<{ erased: number }> {
  assertAllowed(principal.administrator, "Only an administrator may erase.");
  const chain = `context/${key}`;
  const erased = await runTransaction(ledger.db, async (transaction) => {
    const head = await lockHead(ledger, transaction, "context", key);
    if (!head) throw new Problem("not-found", `There is no context ${key}.`);
    for await (const page of iterateDependentReviews(transaction, chain)) {
      const dependent = page.find(({ state: { round } }) =>
        round.contexts.some((context) => context.key === key && context.facts !== head.facts),
      );
      if (dependent) {
        throw new Problem(
          "conflict",
          `Review ${dependent.state.id} still shows an old revision of ${key}. Let it finish, or withdraw it.`,
        );
      }
    }
    const { numDeletedRows } = await transaction
      .deleteFrom("contents")
      .where("chain", "=", chain)
      .where("digest", "<>", head.facts ?? "")
      .executeTakeFirst();
    if (numDeletedRows === 0n) return 0;
    await eraseContextChanges(transaction, key, head.revision);
    await eraseContextDocuments({ ...ledger, db: transaction }, key);
    // A fingerprint could confirm a guess of the facts, to anyone who knows the write's `id`.
    await transaction.deleteFrom("context_writes").where("key", "=", key).execute();
    const before = head.facts ? head.revision : head.revision + 1;
    await appendAdministrationEvent(ledger, transaction, chain, {
      type: "context-erased",
      principal: principal.id,
      before,
    });
    return Number(numDeletedRows);
  });
  await purgeErasedPages(ledger);
  return { erased };
}
