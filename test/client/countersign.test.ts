import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import { Countersign, CountersignError } from "../../client/index.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { startTestHttpServer } from "../support/loopback.ts";
import { expectRefusal, rewordedPayload, sendBehaviors } from "../support/scenario.ts";

const { configureAndPropose, createDraft, clients, resources } = setUpLedger();

let url: string;
beforeAll(async () => {
  url = await resources.server.listen({ host: "127.0.0.1", port: 0 });
});

/** Creates a client whose requests all arrive, but which drops the responses that `shouldDropResponse` selects. */
async function createLossyClient(
  name: string,
  shouldDropResponse: (requestNumber: number) => boolean,
  retries?: number,
) {
  const { token } = await clients.admin.admin.issueToken(name);
  const stats = { requestCount: 0 };
  const lossyFetch: typeof fetch = async (...request) => {
    const response = await fetch(...request);
    if (!shouldDropResponse(++stats.requestCount)) return response;
    await response.text();
    throw new Error("connection lost");
  };
  return Object.assign(new Countersign({ url, token, retries, fetch: lossyFetch }), { stats });
}

test("a request whose response is lost is retried, and takes effect once", async () => {
  const [bot, fay] = [
    await createLossyClient("bot", (requestNumber) => requestNumber % 2 === 1),
    await createLossyClient("fay", (requestNumber) => requestNumber === 1),
  ];
  await configureAndPropose({
    destination: callerDestination,
    policy: { rule: "first", roles: ["facts"] },
  });
  const review = createDraft();
  const first = await bot.propose({ id: review.id, ...review.action });
  const { digest } = await bot.revise(review.id, {
    digest: first.digest,
    payload: rewordedPayload,
  });
  await fay.decide(review.id, { digest, role: "facts", verdict: "approve" });
  const { operationId } = await bot.claim(review.id, {
    ...review.action,
    payload: rewordedPayload,
  });
  await bot.report(review.id, { operationId, status: "succeeded" });

  expect(bot.stats.requestCount).toBe(8);
  for (const type of ["proposed", "revised", "decided", "claimed", "observed"])
    expect(await review.listEvents(type), type).toHaveLength(1);
});

test("an API error is thrown with its code and status, and is not retried", async () => {
  const sam = await createLossyClient("sam", () => false);
  const error = await sam.get("nothing").catch((thrown) => thrown);
  expect(error).toBeInstanceOf(CountersignError);
  expect(error).toMatchObject({ code: "not-found", status: 404, isTransient: false });
  expect(sam.stats.requestCount).toBe(1);
});

test("issuing a token is not retried, because that would issue a second one", async () => {
  const admin = await createLossyClient("admin", () => true);
  await expectRefusal(admin.admin.issueToken("sam"), "unreachable");
  expect(admin.stats.requestCount).toBe(1);
});

test("the error for an unreachable server contains its URL, and not the token", async () => {
  const unreachableUrl = `http://127.0.0.1:${await findFreePort()}`;
  const error = await new Countersign({ url: unreachableUrl, token: "cs_secret", retries: 1 })
    .me()
    .catch((thrown) => thrown);
  expect(error).toMatchObject({
    code: "unreachable",
    message: expect.stringContaining(unreachableUrl),
  });
  expect(error.message).not.toContain("cs_secret");
});

test.each([
  [200, "invalid"],
  [502, "unavailable"],
  [307, "unreachable"],
])(
  "a proxy's page with status %i is an error, and no redirect is followed",
  async (status, code) => {
    const proxyUrl = await startTestHttpServer((_, response) =>
      response.writeHead(status, { location: `${url}/healthz` }).end("<h1>Sign in</h1>"),
    );
    await expectRefusal(new Countersign({ url: proxyUrl, token: "t", retries: 0 }).me(), code);
  },
);

class Money {
  #cents;
  constructor(cents) {
    this.#cents = cents;
  }
  get cents() {
    return this.#cents;
  }
}

test.each([
  [Number.NaN],
  [1n],
  [new Map([["a", 1]])],
  [() => 1],
  [new URLSearchParams("a=1")],
  [new Blob(["a"])],
  [new Date("no")],
  [new Money(4200)],
  [Object.create({ cents: 4200 })],
  [new Number(Number.NaN)],
])("a payload containing %s is refused rather than sent as something else", async (amount) => {
  await expectRefusal(createDraft().propose({ payload: { amount } }), "invalid", "amount");
});

test("undefined in an array is refused, where JSON would write null", async () => {
  await expectRefusal(createDraft().propose({ payload: [1, undefined] }), "invalid", '"1"');
});

test("empty objects, and instances that JSON can serialize, are sent", async () => {
  class Order {
    cents = 4200;
  }
  const payload = [{}, Object.create(null), [], new Order(), new Date(0), { unset: undefined }];
  const { packet } = await createDraft().propose({ payload, contexts: [] });
  const expectedPayload = [{}, {}, [], { cents: 4200 }, "1970-01-01T00:00:00.000Z", {}];
  expect(packet.action.payload).toEqual(expectedPayload);
});

test("an ID stays one segment of the path", async () => {
  await expectRefusal(clients.admin.get("../principals/fay"), "invalid", "/id");
  await expectRefusal((async () => clients.admin.get(".."))(), "invalid");
});

test("wait keeps polling during an outage, until there is a result", async () => {
  const review = await configureAndPropose();
  const bot = await createLossyClient(
    "bot",
    (requestNumber) => requestNumber >= 2 && requestNumber <= 5,
    0,
  );
  const waitPromise = bot.wait(review.id);
  await expect.poll(() => bot.stats.requestCount).toBe(1);
  await review.approve();
  await review.runWorkflow();
  expect((await waitPromise).execution.status).toBe("succeeded");
  expect(bot.stats.requestCount).toBeGreaterThan(5);
});

test("wait ends when the proposer can claim, or only an operator can help", async () => {
  const claimable = await configureAndPropose({
    destination: callerDestination,
    policy: { rule: "none" },
  });
  expect((await clients.bot.wait(claimable.id)).execution.claimable).toBe(true);
  const unknown = await configureAndPropose({
    destination: { lookup: undefined },
    policy: { rule: "none" },
  });
  unknown.onNextSend(sendBehaviors.drop);
  await unknown.runWorkflow();
  await unknown.runWorkflowAfter("1s");
  expect((await clients.bot.wait(unknown.id)).execution.status).toBe("unknown");
});

test("wait rejects at its timeout, naming what is missing, or when it is aborted", async () => {
  const { id } = await configureAndPropose();
  const bot = await createLossyClient("bot", () => false);
  await expectRefusal(bot.wait(id, { timeout: 30 }), "timeout", "Waiting for facts");
  await expect(bot.wait(id, { signal: AbortSignal.timeout(30) })).rejects.toMatchObject({
    name: "TimeoutError",
  });
});

test("importing the client loads no worker, driver, zod or Node module", async () => {
  const hook = `export function resolve(name, context, next) {
    if (!name.startsWith(".") && !["countersign", "canonicalize"].includes(name)) throw new Error("It loads " + name);
    return next(name, context);
  }`;
  const script = `import { register } from "node:module";
    register("data:text/javascript," + ${JSON.stringify(encodeURIComponent(hook))});
    console.log(typeof (await import("countersign")).Countersign);`;
  const { stdout } = await promisify(execFile)(process.execPath, [
    "--input-type=module",
    "-e",
    script,
  ]);
  expect(stdout).toBe("function\n");
});
