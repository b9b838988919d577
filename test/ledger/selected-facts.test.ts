import { expect, test } from "vitest";
import { ReviewFilter } from "../../domain/api/queries.ts";
import { hashJson } from "../../domain/digest.ts";
import { listReviews } from "../../ledger/index.ts";
import { setUpLedger } from "../support/ledger.ts";

const { configure, createDraft, clients, resources } = setUpLedger();

test("a full list reads only the selected fields of a context, and an erasure deletes them", async () => {
  await configure();
  const review = createDraft();
  await review.writeFacts({ room: "Orangery", history: "x".repeat(200_000) });
  await review.propose({ contexts: [{ key: review.key, reason: "The room.", fields: ["/room"] }] });

  const { ledger } = resources;
  let bytesRead = 0;
  const db = ledger.db.withPlugin({
    transformQuery: ({ node }) => node,
    async transformResult({ result }) {
      bytesRead += JSON.stringify(result.rows).length;
      return result;
    },
  });
  const viewer = await clients.admin.admin.getPrincipal("fay");
  const { reviews } = await listReviews({ ...ledger, db }, viewer, ReviewFilter.parse({}));
  expect(reviews[0]?.packet?.contexts[0]?.facts).toEqual({ "/room": "Orangery" });
  expect(hashJson(reviews[0]?.packet)).toBe(reviews[0]?.digest);
  expect(bytesRead).toBeLessThan(20_000);

  await clients.bot.withdraw(review.id);
  await review.writeFacts({ room: "Attic" });
  await clients.admin.admin.eraseContextHistory(review.key);
  expect((await review.read()).packet).toBeNull();
  expect(await ledger.db.selectFrom("selected_facts").selectAll().execute()).toEqual([]);
});
