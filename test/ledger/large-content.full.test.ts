import { randomBytes } from "node:crypto";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { streamRecords } from "../../cli/records/export.ts";
import { verifyRecord } from "../../domain/verification/record.ts";
import { StreamVerifier } from "../../domain/verification/stream-verifier.ts";
import { requestWithBoundedHeap } from "../support/bounded-heap.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const mebibyte = 2 ** 20;
const generateText = (length: number) => randomBytes(length / 2).toString("hex");
/** 950 KB in UTF-8. The euro sign makes it twice that in memory. */
const notes = `€${generateText(950_000)}`;

async function repeatRequest(count: number, request: (index: number) => Promise<unknown>) {
  for (let index = 0; index < count; index += 1) await request(index);
}

describe.for(["sqlite", "postgres"])("on %s", (engine) => {
  beforeAll(() => void vi.stubEnv("TEST_DATABASE", engine));
  const { configure, configureAndPropose, createDraft, clients, resources } = setUpLedger();
  const requestThreeTimes = (path: string) =>
    requestWithBoundedHeap(resources.url, [path, path, path]);

  test("a list releases each review's context", { timeout: 180_000 }, async () => {
    await configure();
    await repeatRequest(130, async (index) => {
      const review = createDraft();
      await review.writeFacts({ status: index, notes });
      await review.propose({ contexts: [{ key: review.key, reason: "Why", fields: ["/status"] }] });
    });

    expect(await requestThreeTimes("/v1/reviews?limit=200")).toEqual([200, 200, 200]);
    const { reviews } = await clients.rita.list({ limit: 2 });
    expect(reviews.map(({ packet }) => packet?.contexts[0]?.facts)).toEqual([
      { "/status": 129 },
      { "/status": 128 },
    ]);
  });

  test("revisions stop at the record limit; the record exports, and the review can finish", async () => {
    const payload = { text: generateText(1_000_000) };
    const proposal = { payload, labels: { size: "full" } };
    const older = await configureAndPropose({ proposal });
    const review = await configureAndPropose({ proposal, destination: callerDestination });
    const reviseTitle = (index: number) => review.revise({ title: `Title ${index}` });

    await expectRefusal(repeatRequest(40, reviseTitle), "too-large", "limit of 32 MiB");
    expect((await review.read()).revision).toBe(34);
    await expectRefusal(clients.fay.comment(review.id, { text: "Why?" }), "too-large");
    await expectRefusal(review.decide("fay", "ask", { reason: "Why?" }), "too-large");
    await expectRefusal(clients.sam.comment(review.id, { text: "Why?" }), "forbidden");
    await review.approve();
    const { operationId } = await review.claim({ payload });
    await clients.bot.report(review.id, { operationId, status: "succeeded" });

    expect(await requestThreeTimes(`/v1/reviews/${review.id}/record`)).toEqual([200, 200, 200]);
    const verifier = new StreamVerifier();
    const pages: string[][] = [];
    const stream = streamRecords(clients.rita, { label: ["size=full"] });
    for await (const _ of verifier.verify(stream))
      pages.push(verifier.manifest?.manifest.map(({ review: id }) => id) ?? []);
    expect(pages).toEqual([[review.id], [older.id]]);
    expect((await clients.admin.erase(review.id)).erased).toBe(true);
  });

  test("changing facts stop opening rounds at the record limit", async () => {
    const review = await configureAndPropose();
    await repeatRequest(36, async () => {
      await review.writeFacts({ text: generateText(1_000_000) });
      await review.runWorkflow();
    });

    expect(await review.read()).toMatchObject({
      round: 35,
      status: "stale",
      explanation: { summary: expect.stringContaining("too large for another round") },
    });
    await review.decide("fay", "reject");
    const record = await clients.rita.record(review.id);
    expect(JSON.stringify(record).length).toBeLessThan(33 * mebibyte);
    expect((await verifyRecord(record)).state.status).toBe("rejected");
  });

  test.each(["rejections", "reports"])(
    "repeated %s stop at 64 MiB; a new one is accepted",
    async (kind) => {
      const policy = { rule: "all-respond", roles: ["facts", "copy"] };
      const review = await configureAndPropose({ policy, destination: callerDestination });
      if (kind === "reports") await review.approve();
      const { operationId } = kind === "reports" ? await review.claim() : {};
      const report = (status) =>
        clients.bot.report(review.id, { operationId, status, evidence: generateText(100_000) });
      const reject = (principal) =>
        review.decide(principal, "reject", { reason: generateText(100_000) });
      const repeat = () => (kind === "reports" ? report("unknown") : reject("fay"));

      await expectRefusal(repeatRequest(700, repeat), "too-large", "limit of 64 MiB");
      if (kind === "reports") {
        expect((await report("succeeded")).execution.status).toBe("succeeded");
      } else {
        await expectRefusal(review.approve("cal"), "too-large");
        expect((await reject("cal")).status).toBe("rejected");
      }
    },
  );

  test("a timeline of long comments is split into pages, and loses none", async () => {
    const review = await configureAndPropose();
    const texts = Array.from({ length: 90 }, () => generateText(100_000));
    for (const text of texts) await clients.fay.comment(review.id, { text });

    const first = await clients.rita.timeline(review.id);
    expect(JSON.stringify(first).length).toBeLessThan(8.2 * mebibyte);
    const second = await clients.rita.timeline(review.id, { after: first.next ?? undefined });
    expect(second.next).toBeNull();
    const comments = [...first.events, ...second.events].flatMap(({ content }) => content ?? []);
    expect(comments).toEqual(texts);
  });
});
