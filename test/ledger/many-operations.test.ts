import { expect, test } from "vitest";
import { setUpLedger } from "../support/ledger.ts";

const { configure, proposeReview, updateGrants, clients } = setUpLedger();

test("a reader whose pattern covers 2,000 operations pages through exactly their reviews", async () => {
  const definition = { policy: "listing", destination: "site", contexts: ["schedule:*"] };
  const names = Array.from({ length: 2000 }, (_, index) => `tool.${index}`);
  await configure({
    more: { operations: Object.fromEntries(names.map((name) => [name, definition])) },
  });
  await updateGrants("sam", { reads: ["tool.*"] });
  const ids: string[] = [];
  for (const operation of ["tool.0", "publish", "tool.1999", "tool.0"])
    ids.push((await proposeReview({ operation })).id);
  const listIds = async (filter = {}) => {
    const { reviews, next } = await clients.sam.list(filter);
    return { ids: reviews.map(({ id }) => id), next };
  };

  const firstPage = await listIds({ limit: 2 });
  expect(firstPage.ids).toEqual([ids[3], ids[2]]);
  expect(await listIds({ limit: 2, after: firstPage.next })).toEqual({ ids: [ids[0]], next: null });
  expect((await listIds({ status: "pending" })).ids).toEqual([ids[3], ids[2], ids[0]]);
  const operation = [...names.slice(-19), "publish"];
  expect((await listIds({ operation })).ids).toEqual([ids[2]]);
});
