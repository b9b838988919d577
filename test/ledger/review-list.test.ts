import { beforeAll, expect, test } from "vitest";
import { setUpLedger } from "../support/ledger.ts";
import { initialFacts, listingPolicy, rescheduledFacts } from "../support/scenario.ts";

const { createDraft, configure, clients, clock } = setUpLedger();

const listReviewIds = async (filter = {}, principalId = "rita") =>
  (await clients[principalId].list(filter)).reviews.map(({ id }) => id);

beforeAll(async () => {
  const stagedPolicy = {
    stages: ["legal", "copy"].map((role) => ({ rule: "first", roles: [role] })),
  };
  const buildOperation = (policy) => ({ policy, destination: "site", contexts: ["*"] });
  await configure({
    more: {
      policies: { staged: stagedPolicy, brief: { ...listingPolicy, decideWithin: "1h" } },
      operations: { refund: buildOperation("staged"), remind: buildOperation("brief") },
    },
  });
  const openReview = async (id, proposal = {}, principalId?) => {
    const review = createDraft(id);
    await review.writeFacts(initialFacts);
    await review.propose(proposal, principalId);
    return review;
  };
  await openReview("fresh", {
    title: "Spring Café opening",
    labels: { team: "events", city: "Oslo" },
  });
  await (await openReview("partial", { title: "Spring sale", labels: { team: "events" } })).approve(
    "fay",
  );
  const publishedReview = await openReview("done");
  await publishedReview.approve();
  await publishedReview.runWorkflow();
  const staleReview = await openReview("changed");
  await staleReview.approve();
  await staleReview.writeFacts(rescheduledFacts);
  await (await openReview("declined", {}, "pat")).decide("cal", "reject");
  await openReview("staged", { operation: "refund" });
  await openReview("overdue", { operation: "remind" });
  clock.advance("1h");
});

test.each([
  [{}, ["overdue", "staged", "declined", "changed", "done", "partial", "fresh"]],
  [{ status: "pending" }, ["staged", "partial", "fresh"]],
  [{ status: "approved" }, ["done"]],
  [{ status: ["stale", "rejected"] }, ["declined", "changed"]],
  [{ status: "expired" }, ["overdue"]],
  [{ execution: "succeeded" }, ["done"]],
  [{ operation: ["refund", "remind"] }, ["overdue", "staged"]],
  [{ label: "team=events" }, ["partial", "fresh"]],
  [{ label: ["team=events", "city=Oslo"] }, ["fresh"]],
  [{ context: "schedule:done" }, ["done"]],
  [{ proposer: "pat" }, ["declined"]],
  [{ search: "SPRING" }, ["partial", "fresh"]],
  [{ search: "café spring" }, ["fresh"]],
  [{ search: "%" }, []],
  [{ search: "refund", status: "rejected" }, []],
])("the filter %j lists %j, newest first, before any worker has run", async (filter, expected) => {
  expect(await listReviewIds(filter)).toEqual(expected);
});

test.each([
  ["fay", ["fresh"]],
  ["cal", ["partial", "fresh"]],
  ["lee", ["staged"]],
  ["admin", []],
])("waitingForMe lists only the reviews that await %s", async (principalId, expected) => {
  expect(await listReviewIds({ waitingForMe: true }, principalId)).toEqual(expected);
});

test("a brief list omits packets", async () => {
  expect((await clients.rita.list({ brief: true, limit: 1 })).reviews).toMatchObject([
    { packet: null },
  ]);
});

test("a timeline and the feed return the same events with and without pagination", async () => {
  const pageReaders = [
    (query) => clients.rita.timeline("done", query),
    (query) => clients.lee.events(query),
  ];
  for (const readPage of pageReaders) {
    const pagedItems: unknown[] = [];
    for (let after: string | undefined, hasMore = true; hasMore;) {
      const page = await readPage({ after, limit: 3 });
      pagedItems.push(...page.events);
      after = page.next ?? undefined;
      hasMore = "more" in page ? page.more : page.next !== null;
    }
    expect(pagedItems.length).toBeGreaterThan(1);
    expect(pagedItems).toEqual((await readPage({})).events);
  }
});

test("pages neither skip nor repeat a review while new ones arrive", async () => {
  const initialIds = await listReviewIds();
  const pagedItems: string[] = [];
  for await (const { id } of clients.rita.listAll({ limit: 2 })) {
    pagedItems.push(id);
    await createDraft().propose({ contexts: [] });
  }
  expect(pagedItems).toEqual(initialIds);
});
