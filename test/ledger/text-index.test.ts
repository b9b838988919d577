import { expect, onTestFinished, test } from "vitest";
import { getTextIndex, openLedger } from "../../ledger/index.ts";
import { startDatabases } from "../support/database.ts";

test("the text index returns each page of matches in order, however they are distributed", async () => {
  const databases = await startDatabases();
  const ledger = await openLedger(await databases.create());
  onTestFinished(() => ledger.close().then(databases.stop));
  const predicates: Record<string, (review: number) => boolean> = {
    all: () => true,
    odd: (review) => review % 2 === 1,
    even: (review) => review % 2 === 0,
    sparse: (review) => review % 17 === 0,
    rare: (review) => review % 1024 === 0,
    old: (review) => review < 700,
  };
  const reviews = Array.from({ length: 9000 }, (_, index) => 9000 - index);
  const buildDocument = (review) => ({
    terms: Object.keys(predicates).filter((term) => predicates[term]!(review)),
    resultTerms: [],
    resultScopes: [],
  });
  const index = getTextIndex(ledger);
  await index.writeDocuments(
    ledger.db,
    new Map(reviews.map((review) => [review, buildDocument(review)])),
  );

  const queries = [...Object.keys(predicates), "odd even", "old sparse", "all rare"];
  for (const terms of queries.map((query) => query.split(" ")))
    for (const before of [Number.MAX_SAFE_INTEGER, 8193, 8192, 4097, 513, 1, 0])
      for (const limit of [1, 51, 600]) {
        const expected = reviews.filter(
          (review) => review < before && terms.every((term) => predicates[term]!(review)),
        );
        expect(
          await index.findReviews(ledger.db, { terms }, before, limit),
          `${terms} below ${before}`,
        ).toEqual(expected.slice(0, limit));
      }
});
