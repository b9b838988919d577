import { beforeAll, expect, test } from "vitest";
import { guard, IncompleteError, NothingHappened } from "../../client/index.ts";
import { Random } from "../simulation/random.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";

const { clients, clock, configure, createDraft } = setUpLedger();

beforeAll(async () => {
  const routes = [{ when: "payload.replicas <= 2", use: "none" }, { use: "listing" }];
  await configure({
    policy: { rule: "first", roles: ["facts"], editorMayApprove: true },
    destination: callerDestination,
    operation: { policy: routes },
    more: { policies: { none: { rule: "none" } } },
  });
});

test("after each of 500 mixed calls, the destination is in the state that the results told the model", async () => {
  const random = new Random("scripted calls");
  /** The destination's replica count of each service, and the one that the model has been told. */
  const [actual, believed]: Record<string, number | "uncertain">[] = [{}, {}];
  const operationIds: string[] = [];
  const seenCases = new Set<string>();
  const scaleService = guard(
    async ({ service, replicas }: { service: string; replicas: number }, { operationId }) => {
      operationIds.push(operationId);
      const fault = random.pickWeighted({
        none: 20,
        refused: 2,
        partial: 1,
        lost: 1,
        "reply lost": 1,
      });
      if (fault === "refused") throw new NothingHappened("Over quota");
      if (fault === "lost") throw new Error("socket hang up");
      actual[service] = fault === "partial" ? -1 : replicas;
      if (fault === "partial") throw new IncompleteError("A pod did not start");
      if (fault === "reply lost") throw new Error("socket hang up");
      return { replicas };
    },
    { operation: "publish", target: ({ service }) => service, client: clients.bot },
  );

  let input = { service: "web", replicas: 1 };
  for (let callCount = 0; callCount < 500; callCount += 1) {
    if (random.nextBoolean(0.7))
      input = {
        service: random.pickOne(["web", "api", "db"]),
        replicas: random.pickOne([1, 2, 3, 4, 5]),
      };
    if (random.nextBoolean(0.02)) clock.advance("1h");
    const { service } = input;
    const [before, runCount] = [actual[service], operationIds.length];
    let result = await scaleService(input, { timeout: 0, again: random.nextBoolean(0.1) });
    const review = createDraft(result.review.id);
    if (result.status === "pending") {
      const verdict = random.pickWeighted({ approve: 7, edit: 2, reject: 1 });
      const payload = verdict === "edit" ? { service, replicas: input.replicas + 10 } : undefined;
      await review.decide("fay", verdict === "reject" ? "reject" : "approve", { payload });
      result = await scaleService(input, { timeout: 0 });
    }

    const { status, edited } = result;
    seenCases.add(edited && status === "succeeded" ? "edited" : status);
    const { replicas } = (edited?.payload ?? input) as typeof input;
    if (status === "succeeded" || status === "already-ran") believed[service] = replicas;
    if (status === "incomplete" || status === "unknown") believed[service] = "uncertain";
    if (status === "already-ran") expect(operationIds).toHaveLength(runCount);
    if (status === "unknown") {
      const settledStatus = actual[service] === before ? "failed" : "succeeded";
      await clients.olga.settle(review.id, {
        status: settledStatus,
        evidence: "The cluster's log",
      });
    }
    if (believed[service] !== "uncertain")
      expect(actual[service], `call ${callCount}: ${result.message}`).toBe(believed[service]);
  }

  expect(new Set(operationIds).size).toBe(operationIds.length);
  expect(seenCases).toEqual(
    new Set(["succeeded", "edited", "already-ran", "rejected", "failed", "incomplete", "unknown"]),
  );
}, 180_000);

test("an edit's notice quotes a comment that follows 1,000 other events", async () => {
  const action = guard(async () => {}, {
    operation: "publish",
    target: "long",
    client: clients.bot,
  });
  const { id } = (await action({ replicas: 9 }, { timeout: 0 })).review;
  for (let index = 0; index < 1000; index += 1) await clients.bot.comment(id, { text: "Soon?" });
  await clients.fay.comment(id, { text: "Four are enough" });
  await createDraft(id).decide("fay", "approve", { payload: { replicas: 4 } });
  expect((await action({ replicas: 9 })).message).toMatch(/fay edited.*Four are enough/);
});
