import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { payloadConverter } from "../../workflows/payload-converter.ts";
import { launchBrowser } from "../support/browser.ts";
import { startDestination } from "../support/destination.ts";
import { startStack } from "../support/stack.ts";
import { runTemporalCli } from "./signing-fixture.ts";

const runbook = readFileSync("docs/runbook.md", "utf8");
/** A role that Markdown would turn into emphasis and a link. */
const markdownRole = "a._b_.www.example.com@example.com";

let site;
let stack;
let bot;
let pat;
let olga;

const proposeReview = (id, operation, overrides = {}) =>
  bot.propose({ id, operation, target: id, payload: "Private words", ...overrides });
const submitDecision = async (id, verdict, role = "facts") =>
  pat.decide(id, { digest: (await pat.get(id)).digest, role, verdict });
const waitForProgress = (id, progress) =>
  vi.waitFor(
    async () => expect(await stack.getWorkflowHandle(id).query("review")).toMatchObject(progress),
    45_000,
  );

async function listReviewIds(query) {
  const ids = [];
  for await (const { workflowId } of stack.services.temporal.workflow.list({ query }))
    ids.push(workflowId.replace("review/", ""));
  return ids.sort();
}

beforeAll(async () => {
  site = await startDestination();
  const { lookup: _, ...withoutLookup } = site.definition;
  stack = await startStack(
    {
      policies: {
        listing: { rule: "first", roles: ["facts"], decideWithin: "7d" },
        refund: { rule: "everyone", roles: ["support", "finance"] },
        odd: { rule: "first", roles: [markdownRole] },
      },
      destinations: {
        site: site.definition,
        withoutLookup,
        overloaded: { ...site.definition, retryableStatuses: [429], backoff: "10m" },
        script: { type: "caller" },
      },
      operations: {
        publish: { policy: "listing", destination: "site", contexts: ["schedule:*"] },
        announce: { policy: "listing", destination: "withoutLookup", contexts: ["schedule:*"] },
        ship: { policy: "listing", destination: "overloaded" },
        deploy: { policy: "listing", destination: "script" },
        refund: { policy: "refund", destination: "script" },
        odd: { policy: "odd", destination: "script" },
      },
    },
    { ui: true },
  );
  bot = await stack.createPrincipal("bot", {
    kind: "agent",
    proposes: ["*"],
    writesContexts: ["*"],
  });
  pat = await stack.createPrincipal("pat", { kind: "human", roles: ["facts", "support"] });
  olga = await stack.createPrincipal("olga", { kind: "human", operates: ["*"] });

  await bot.putContext("schedule:E17", { start: "14:00" });
  await proposeReview("E17", "publish", {
    contexts: [{ key: "schedule:E17", reason: "The time." }],
  });
  await bot.putContext("schedule:E17", { start: "15:00" });
  await proposeReview("refund-1042", "refund");
  await submitDecision("refund-1042", "approve", "support");
  site.onNextSend("newsletter-12", ({ response }) => response.destroy());
  site.onNextSend("E16", ({ response }) => response.writeHead(422).end());
  site.onNextSend("E14", ({ response }) => response.writeHead(422).end());

  const contexts = [{ key: "schedule:newsletter", reason: "The date." }];
  await bot.putContext("schedule:newsletter", { day: "Monday" });
  const { digest } = await proposeReview("newsletter-12", "announce", { contexts });
  await waitForProgress("newsletter-12", { round: 1 });
  await bot.putContext("schedule:newsletter", { day: "Tuesday" });
  await waitForProgress("newsletter-12", { round: 2 });
  const sam = await stack.createPrincipal("sam", { kind: "human", roles: ["facts"] });
  const lateApproval = sam.decide("newsletter-12", { digest, role: "facts", verdict: "approve" });
  await expect(lateApproval).rejects.toMatchObject({ code: "stale" });
  await submitDecision("newsletter-12", "approve");

  await bot.putContext("schedule:E18", { start: "14:00" });
  await proposeReview("E18", "publish", {
    contexts: [{ key: "schedule:E18", reason: "The time." }],
  });
  await bot.deleteContext("schedule:E18");
  site.onNextSend("parcel-7", ({ response }) => response.writeHead(429).end());
  await proposeReview("parcel-7", "ship");
  await submitDecision("parcel-7", "approve");

  const approved = { "deploy-88": "deploy", E16: "publish", E15: "publish", E14: "publish" };
  for (const [id, operation] of Object.entries(approved)) {
    await proposeReview(id, operation);
    await submitDecision(id, "approve");
    await bot.wait(id);
  }
  await waitForProgress("E14", { need: { kind: "failed" } });
  await olga.retry("E14");
});
afterAll(() => Promise.all([stack.stop(), site.stop()]));

test("each filter in the runbook matches exactly the reviews that it describes", async () => {
  const filters = runbook.match(/(?<=\? \| `).*(?=` \|)/g)!;
  const nextYear = `${new Date().getFullYear() + 1}`;
  const runFilters = () =>
    Promise.all(filters.map((query) => listReviewIds(query.replace("2030", nextYear))));
  await expect
    .poll(runFilters)
    .toEqual([
      ["E16", "E18", "newsletter-12", "parcel-7"],
      ["E16", "E17", "E18", "deploy-88", "newsletter-12", "parcel-7", "refund-1042"],
      ["refund-1042"],
      ["E17", "refund-1042"],
      ["deploy-88"],
      ["newsletter-12"],
      ["E16"],
      ["E14", "E15"],
      [],
      ["E17"],
      ["refund-1042"],
    ]);
});

test("the history says why a run began, who decided, and whether it counted", async () => {
  const { events } = await stack.getWorkflowHandle("newsletter-12").fetchHistory();
  const decodeInput = ({ input }) => input.payloads.map(payloadConverter.fromPayload);
  expect(decodeInput(events[0].workflowExecutionStartedEventAttributes)).toEqual([
    { cause: "new-round", why: "the facts of schedule:newsletter changed" },
  ]);
  const firstRun = await stack.getWorkflowHandle("refund-1042").fetchHistory();
  expect(decodeInput(firstRun.events[0].workflowExecutionStartedEventAttributes)).toEqual([
    { cause: "propose", round: 1 },
  ]);
  const decisions = events
    .flatMap((event) => event.workflowExecutionSignaledEventAttributes ?? [])
    .filter(({ signalName }) => signalName === "decision")
    .flatMap(decodeInput);
  expect(decisions).toMatchObject([
    { principal: "sam", verdict: "approve", counted: false, code: "after-new-round" },
    { principal: "pat", verdict: "approve", counted: true },
  ]);
});

/** The current details, as Temporal UI requests them, with their character references decoded. */
async function queryDetails(id, runId?) {
  const handle = stack.getWorkflowHandle(id, runId);
  const { currentDetails } = await handle.query("__temporal_workflow_metadata");
  return currentDetails.replaceAll(/&#(\d+);/g, (_, code) => String.fromCodePoint(code));
}

test.for([
  ["E14", "Approved and carried out."],
  ["E17", "It waits until the round expires, at 2"],
  ["E18", "the context schedule:E18 was deleted"],
  ["refund-1042", "Nobody holds the role finance."],
])("the details of %s say: %s", async ([id, expectedText]) => {
  await expect.poll(() => queryDetails(id)).toContain(expectedText);
});

test("the details of a closed run say that the review may have gone on, unless its outcome is final", async () => {
  await proposeReview("closed", "publish");
  await submitDecision("closed", "reject");
  await waitForProgress("closed", { status: "rejected" });
  expect(await queryDetails("closed")).toContain("The review may have gone on in a later run.");
  const { firstRunId } = (await stack.getWorkflowHandle("newsletter-12").describe()).raw
    .workflowExecutionInfo;
  expect(await queryDetails("newsletter-12", firstRunId)).toContain(
    "Round 2 goes on in the next run.",
  );
  expect(await queryDetails("E15")).not.toContain("This run has ended");
});

describe("in Temporal UI", () => {
  let browser;
  let page;
  beforeAll(async () => {
    browser = await launchBrowser();
    page = await browser.newPage({ viewport: { width: 1440, height: 860 } });
  });
  afterAll(() => browser.close());

  const openPage = (path) =>
    page.goto(`${stack.temporal.uiUrl}/namespaces/default/workflows${path}`);
  /** `RUNBOOK_IMAGES=docs/images` regenerates the runbook's screenshots. */
  const saveScreenshot = (name) =>
    process.env.RUNBOOK_IMAGES &&
    page.screenshot({ path: `${process.env.RUNBOOK_IMAGES}/temporal-${name}.png` });

  async function openDetails(id) {
    const { runId } = await stack.getWorkflowHandle(id).describe();
    await openPage(`/${encodeURIComponent(`review/${id}`)}/${runId}/user-metadata`);
    const details = page.locator("iframe").last().contentFrame().locator("body");
    await details.getByText("Open the review").waitFor();
    return details;
  }

  test("the list shows what is stuck", async () => {
    const columns = ["Workflow ID", "CountersignStatus", "CountersignExecution"]
      .concat("CountersignNeedsOperator")
      .map((label) => ({ label }));
    await page.addInitScript(
      (value) => {
        if (window === top) localStorage.setItem("namespace-workflow-table-columns", value);
      },
      JSON.stringify({ default: columns }),
    );
    const query = /What needs an operator\? \| `(.*)`/.exec(runbook)![1]!;
    await openPage(`?query=${encodeURIComponent(query)}`);
    const getRowText = (id) =>
      page
        .getByRole("row")
        .filter({ hasText: `review/${id}` })
        .innerText();
    await getRowText("E16");
    await saveScreenshot("list");
    expect(await getRowText("E16")).toMatch(/approved\s+failed\s+failed/);
    expect(await getRowText("E18")).toMatch(/stale\s+none\s+blocked/);
    expect(await getRowText("newsletter-12")).toMatch(/approved\s+unknown\s+unknown/);
    expect(await getRowText("parcel-7")).toMatch(/approved\s+running\s+unsent/);
  });

  test("the details give the reason and the decisions, and link to the review", async () => {
    const details = await openDetails("newsletter-12");
    await saveScreenshot("details");
    expect(await details.innerText()).toContain("Waiting for an operator to settle it.");
    expect(await details.innerText()).toContain(
      "Round 2 opened because the facts of schedule:newsletter changed.",
    );
    expect(await details.getByRole("listitem").allInnerTexts()).toEqual([
      "sam (facts): approve in round 1, not counted (after-new-round)",
      "pat (facts): approve in round 2, counted",
    ]);
    expect(await details.getByRole("link").getAttribute("href")).toBe(bot.link("newsletter-12"));
  });

  test("role names are escaped", async () => {
    await proposeReview("odd", "odd");
    await waitForProgress("odd", { status: "pending" });
    const details = await openDetails("odd");
    expect(await details.innerText()).toContain(`Waiting for ${markdownRole}.`);
    expect(await details.getByRole("link").allInnerTexts()).toEqual(["Open the review"]);
  });

  test("the timeline shows a timer's purpose", async () => {
    const { runId } = await stack.getWorkflowHandle("E17").describe();
    await openPage(`/review%2FE17/${runId}/timeline`);
    const label = page.getByText("Until the round expires").first();
    await label.waitFor();
    expect(await label.isVisible()).toBe(true);
  });
});

test("the signals and the query have descriptions", async () => {
  const { definition } = await stack.getWorkflowHandle("E17").query("__temporal_workflow_metadata");
  const described = [...definition.signalDefinitions, ...definition.queryDefinitions]
    .filter(({ description }) => description)
    .map(({ name }) => name);
  expect(described).toEqual(expect.arrayContaining(["decision", "contextChanged", "review"]));
});

test("a review with the most and longest context keys is not terminated, and is found", async () => {
  const keys = Array.from({ length: 20 }, (_, index) => `schedule:${index}`.padEnd(200, "x"));
  for (const key of keys) await bot.putContext(key, {});
  await proposeReview("wide", "publish", {
    contexts: keys.map((key) => ({ key, reason: "Why." })),
  });
  await waitForProgress("wide", { status: "pending" });
  const { searchAttributes } = await stack.getWorkflowHandle("wide").describe();
  expect(searchAttributes.CountersignContexts).toHaveLength(9);
  const query = `CountersignContexts = "${searchAttributes.CountersignContexts.at(-1)}"`;
  await expect.poll(() => listReviewIds(query)).toEqual(["wide"]);
});

test("withdrawing a failed review ends its workflow", async () => {
  await bot.withdraw("E16");
  expect(await stack.getWorkflowHandle("E16").result()).toMatchObject({ status: "withdrawn" });
  const query = 'CountersignNeedsOperator = "failed"';
  await expect.poll(() => listReviewIds(query)).toEqual([]);
});

describe("in Temporal", () => {
  const runWorkflowCli = (verb, id, ...args) =>
    runTemporalCli(stack, "workflow", verb, "--workflow-id", `review/${id}`, ...args);
  const resetWorkflow = async (id) => {
    const from = ["--type", "FirstWorkflowTask", "--reapply-exclude", "All"];
    await runWorkflowCli("reset", id, ...from, "--reason", "A test");
    return stack.getWorkflowHandle(id).result();
  };

  test("a reset does not publish again", async () => {
    expect(await resetWorkflow("E15")).toMatchObject({ execution: "succeeded" });
    expect(site.listEffects("E15")).toHaveLength(1);
  });

  test("a reset does not drop a rejection", async () => {
    await proposeReview("declined", "publish");
    await waitForProgress("declined", { status: "pending" });
    await submitDecision("declined", "reject");
    await stack.getWorkflowHandle("declined").result();
    expect(await resetWorkflow("declined")).toMatchObject({ status: "rejected" });
  });

  test.for(["terminate", "cancel"])("to %s a workflow leaves its review open", async (verb) => {
    await proposeReview(verb, "publish");
    await waitForProgress(verb, { status: "pending" });
    await runWorkflowCli(verb, verb);
    await expect(stack.getWorkflowHandle(verb).result()).rejects.toThrow();
    expect((await bot.get(verb)).status).toBe("pending");

    const restartCommand = /```sh\ntemporal (.*?)```/s.exec(runbook)![1]!.replace("E17", verb);
    await runTemporalCli(stack, ...restartCommand.match(/[^\s\\]+/g)!);
    expect((await stack.getWorkflowHandle(verb).describe()).status.name).toBe("RUNNING");
    await submitDecision(verb, "approve");
    await bot.wait(verb);
    expect(site.listEffects(verb)).toHaveLength(1);
  });

  test("a cancellation lets the in-flight send finish", async () => {
    site.onNextSend("midway", async ({ apply, response }) => {
      await stack.getWorkflowHandle("midway").cancel();
      apply();
      response.end("{}");
    });
    await proposeReview("midway", "publish");
    await submitDecision("midway", "approve");
    expect((await bot.wait("midway")).execution).toMatchObject({ status: "succeeded", sends: 1 });
  });

  test("a workflow started manually fails, and says how to propose", async () => {
    const options = { workflowId: "review/by-hand", taskQueue: "countersign" };
    const failure = await stack.services.temporal.workflow
      .execute("reviewWorkflow", options)
      .catch((error) => error);
    expect((failure.cause.cause ?? failure.cause).message).toContain("countersign propose");
  });
});
