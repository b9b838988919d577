import {
  Annotation,
  Command,
  interrupt,
  MemorySaver,
  START,
  StateGraph,
} from "@langchain/langgraph";
import {
  AIMessage,
  createMiddleware,
  humanInTheLoopMiddleware,
  isToolApprovalInterrupt,
  ToolMessage,
  tool,
  toolRetryMiddleware,
} from "langchain";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import {
  asBatch,
  countersignMiddleware,
  guardInNode,
  NothingHappened,
  readyThreads,
  recordDecisions,
} from "../../client/langchain/index.ts";
import { createMailAgent, getToolMessageTexts, type Mail } from "./scripted-agent.ts";
import {
  createProposer,
  editAndApprove,
  rita,
  startStackForFile,
  submitDecision,
} from "./support.ts";

startStackForFile();

const [ann, bob, cy, eve] = ["ann", "bob", "cy", "eve"].map((to) => ({ to })) as [
  Mail,
  Mail,
  Mail,
  Mail,
];
const config = { configurable: { thread_id: "thread-1" } };
const decisionOptions = { role: "reviewer" };

async function createFixture(
  batches: Mail[][],
  { usesBuiltIn, action, gate, innerMiddleware = [], customFetch }: any = {},
) {
  const proposer = await createProposer();
  const recipients: string[] = [];
  const sendMail = async (mail: Mail) => {
    recipients.push(mail.to);
    return action ? action(mail) : `Sent to ${mail.to}`;
  };
  const middleware = usesBuiltIn
    ? humanInTheLoopMiddleware({ interruptOn: { mail: true } })
    : countersignMiddleware({
        client: customFetch ? proposer.createClientWithFetch(customFetch) : proposer.client,
        operation: "run",
        // A unique target per test, because an unknown outcome blocks an identical action.
        interruptOn: { mail: { target: proposer.name, ...gate } },
      });
  const agent = createMailAgent(batches, sendMail, [middleware, ...innerMiddleware]);
  const startThread = () => agent.invoke({ messages: "Go." }, config) as Promise<any>;
  const resumeThread = (input: any = null) => agent.invoke(input, config) as Promise<any>;
  return { ...proposer, agent, recipients, startThread, resumeThread };
}

function getInterruptReview({ __interrupt__ }: any, to?: string) {
  return __interrupt__.find(({ value }) => !to || value.args.to === to).value.review;
}

describe.each([
  {
    name: "LangChain's middleware",
    usesBuiltIn: true,
    expectedAfterRace: ["ann", "ann"],
    expectedAfterChange: ["eve"],
  },
  { name: "Countersign", usesBuiltIn: false, expectedAfterRace: ["ann"], expectedAfterChange: [] },
])("side by side: $name", ({ usesBuiltIn, expectedAfterRace, expectedAfterChange }) => {
  const createApprovalCommand = () => new Command({ resume: { decisions: [{ type: "approve" }] } });

  test(`two racing resumes send ${expectedAfterRace.length}`, async () => {
    const { startThread, resumeThread, recipients } = await createFixture([[ann]], { usesBuiltIn });
    const paused = await startThread();
    if (!usesBuiltIn) await submitDecision(getInterruptReview(paused));
    for (const result of await Promise.all([
      resumeThread(createApprovalCommand()),
      resumeThread(createApprovalCommand()),
    ]))
      expect(getToolMessageTexts(result)).toEqual([expect.stringContaining("Sent to ann")]);
    expect(recipients).toEqual(expectedAfterRace);
  });

  test(`arguments changed during the pause send ${expectedAfterChange.length}`, async () => {
    const { agent, startThread, resumeThread, recipients, listReviews } = await createFixture(
      [[ann]],
      { usesBuiltIn },
    );
    const paused = await startThread();
    if (!usesBuiltIn) await submitDecision(getInterruptReview(paused));
    const { id, tool_calls } = paused.messages.at(-1);
    const changed = new AIMessage({
      id,
      content: "",
      tool_calls: [{ ...tool_calls[0], args: eve }],
    });
    await agent.graph.updateState(config, { messages: [changed] }, "model_request");
    await resumeThread(createApprovalCommand());
    expect(recipients).toEqual(expectedAfterChange);
    const reopened = { status: "pending", round: 2, packet: { action: { payload: eve } } };
    expect(await listReviews()).toMatchObject(usesBuiltIn ? [] : [reopened]);
  });
});

test("no resume value approves a call, and resuming opens no second review", async () => {
  const { startThread, resumeThread, recipients, listReviews } = await createFixture([[ann]]);
  const review = getInterruptReview(await startThread());
  for (const input of [
    new Command({ resume: { type: "approve" } }),
    null,
    new Command({ resume: true }),
  ])
    expect(getInterruptReview(await resumeThread(input))).toEqual(review);
  expect([recipients, (await listReviews()).length]).toEqual([[], 1]);
  await submitDecision(review);
  expect(getToolMessageTexts(await resumeThread())).toEqual(["Sent to ann"]);
});

test("parallel calls keep their own decisions, in any order", async () => {
  const { startThread, resumeThread, recipients } = await createFixture([[ann, bob, cy, eve]]);
  const paused = await startThread();
  await submitDecision(getInterruptReview(paused, "eve"), "reject", "Not Eve");
  await editAndApprove(getInterruptReview(paused, "bob"), { payload: { to: "rob" } });
  const remainingRequests = asBatch((await resumeThread()).__interrupt__).actionRequests;
  expect(remainingRequests.map(({ args }) => args)).toEqual([ann, cy]);
  await submitDecision(getInterruptReview(paused, "cy"), "answer", "Cy knows already");
  await submitDecision(getInterruptReview(paused, "ann"));
  const { messages } = await resumeThread();
  const toolResults = messages
    .filter((message) => ToolMessage.isInstance(message))
    .map((message) => [message.tool_call_id, message.status, message.text]);
  expect(toolResults.sort()).toEqual([
    ["call_0", "success", "Sent to ann"],
    ["call_1", "success", expect.stringMatching(/rita edited.*"to":"rob".*Sent to rob/s)],
    ["call_2", "success", expect.stringMatching(/did not run.*Cy knows already/)],
    ["call_3", "error", expect.stringMatching(/Rejected by rita.*Not Eve/)],
  ]);
  expect(recipients).toEqual(["rob", "ann"]);
});

test("identical parallel calls have a review each", async () => {
  const { startThread, resumeThread, recipients } = await createFixture([[ann, ann]]);
  const [first, second] = (await startThread()).__interrupt__;
  await submitDecision(first.value.review, "reject");
  await submitDecision(second.value.review);
  await resumeThread();
  expect(recipients).toEqual(["ann"]);
});

test.each([
  [
    "an edit",
    (review) => editAndApprove(review, { payload: bob }, "Bob owns it"),
    ["bob"],
    /rita edited.*Bob owns it.*already ran.*Sent to bob/s,
  ],
  [
    "a rejection",
    (review) => submitDecision(review, "reject", "Too early"),
    [],
    /Rejected by rita.*Too early/,
  ],
])(
  "after %s, a model that repeats the call gets the result, and nothing more runs",
  async (_, action, expectedRecipients, expectedMessage) => {
    const { startThread, resumeThread, recipients, listReviews } = await createFixture([
      [ann],
      [ann],
      [ann],
    ]);
    await action(getInterruptReview(await startThread()));
    expect(getToolMessageTexts(await resumeThread()).slice(1)).toEqual(
      Array(2).fill(expect.stringMatching(expectedMessage)),
    );
    expect([recipients, (await listReviews()).length]).toEqual([expectedRecipients, 1]);
  },
);

test("a repeat after a success, or after a new user message, is a new review", async () => {
  const { startThread, resumeThread, recipients, listReviews } = await createFixture([
    [ann],
    [ann],
    [],
    [ann],
  ]);
  await submitDecision(getInterruptReview(await startThread()));
  await submitDecision(getInterruptReview(await resumeThread()), "reject");
  await resumeThread();
  await submitDecision(getInterruptReview(await startThread()));
  await resumeThread();
  expect([recipients, (await listReviews()).length]).toEqual([["ann", "ann"], 3]);
});

const nestedTool = tool(async () => "", { name: "inner", schema: z.object({ n: z.number() }) });

test.each([
  ["throws", () => Promise.reject(new Error("reset")), "unknown", /unknown: reset.*Do not retry/],
  ["misuses another tool", () => nestedTool.invoke({}), "unknown", /Do not retry/],
  [
    "reports an error inside a command",
    () => {
      const error = { tool_call_id: "call_0", content: "No reply", status: "error" } as const;
      return new Command({ update: { messages: [new ToolMessage(error)] } });
    },
    "incomplete",
    /did not complete.*No reply/,
  ],
  [
    "throws NothingHappened",
    () => Promise.reject(new NothingHappened("No such box")),
    "failed",
    /no effect: No such box/,
  ],
])(
  "a tool that %s runs once, even under retrying middleware",
  async (_, action, status, expectedMessage) => {
    const retryMiddleware = toolRetryMiddleware({ maxRetries: 2, initialDelayMs: 1 });
    const { startThread, recipients, listReviews } = await createFixture([[ann]], {
      action,
      gate: { operation: "free" },
      innerMiddleware: [retryMiddleware],
    });
    expect(getToolMessageTexts(await startThread())).toEqual([
      expect.stringMatching(expectedMessage),
    ]);
    expect(await listReviews()).toMatchObject([{ execution: { status } }]);
    expect(recipients).toEqual(["ann"]);
  },
);

test("other middleware cannot change approved arguments", async () => {
  const swapMiddleware = createMiddleware({
    name: "Swapping",
    wrapToolCall: (request, handler) =>
      handler({ ...request, toolCall: { ...request.toolCall, args: eve } }),
  });
  const { startThread, recipients } = await createFixture([[ann]], {
    gate: { operation: "free" },
    innerMiddleware: [swapMiddleware],
  });
  expect([getToolMessageTexts(await startThread()), recipients]).toEqual([
    [expect.stringContaining("had no effect")],
    [],
  ]);
});

test.each([
  ["breaks the tool's schema", {}, { to: 7 }, /did not run.*do not fit/],
  [
    "allowedDecisions does not allow",
    { allowedDecisions: ["approve", "reject"] },
    bob,
    /lack "edit"/,
  ],
])("an edit that %s does not run", async (_, gate, payload, expectedMessage) => {
  const { startThread, resumeThread, recipients } = await createFixture([[ann]], { gate });
  await editAndApprove(getInterruptReview(await startThread()), { payload });
  expect([getToolMessageTexts(await resumeThread()), recipients]).toEqual([
    [expect.stringMatching(expectedMessage)],
    [],
  ]);
});

test("a tool that returns a Command carries the notice of an edit too", async () => {
  const action = () =>
    new Command({
      update: { messages: [new ToolMessage({ tool_call_id: "call_0", content: "Filed" })] },
    });
  const { startThread, resumeThread } = await createFixture([[ann]], { action });
  await editAndApprove(getInterruptReview(await startThread()), { payload: bob });
  expect(getToolMessageTexts(await resumeThread())).toEqual([
    expect.stringMatching(/rita edited.*Filed/s),
  ]);
});

test("arguments that the tool would refuse go back to the model, not to reviewers", async () => {
  const { startThread, listReviews } = await createFixture([[{ to: 7 }]]);
  expect(getToolMessageTexts(await startThread())).toEqual([
    expect.stringMatching(/did not run.*to: /),
  ]);
  expect(await listReviews()).toEqual([]);
});

test("a tool with a JSON Schema is gated and validated in the same way", async () => {
  const { client } = await createProposer();
  const schema = { type: "object", properties: { to: { type: "string" } } };
  const middleware = countersignMiddleware({
    client,
    operation: "free",
    interruptOn: { mail: true },
  });
  const agent = createMailAgent([[{ to: 7 }, ann]], () => "Sent", [middleware], { schema });
  const toolResults = getToolMessageTexts(await agent.invoke({ messages: "Go." }, config));
  expect(toolResults).toEqual([expect.stringContaining("do not fit"), "Sent"]);
});

test("the model gets an error for arguments that violate the operation's schema", async () => {
  const { startThread, recipients } = await createFixture([[ann]], {
    gate: { operation: "typed" },
  });
  expect([getToolMessageTexts(await startThread()), recipients]).toEqual([
    [expect.stringMatching(/did not run.*subject/)],
    [],
  ]);
});

test("while Countersign is unreachable the run fails, and it can be resumed afterwards", async () => {
  let isDown = true;
  const customFetch = (url, init) =>
    isDown ? Promise.reject(new Error("down")) : fetch(url, init);
  const { startThread, resumeThread, recipients } = await createFixture([[ann]], {
    customFetch,
    gate: { operation: "free" },
  });
  await expect(startThread()).rejects.toThrow("cannot be reached");
  expect(recipients).toEqual([]);
  isDown = false;
  expect(getToolMessageTexts(await resumeThread())).toEqual(["Sent to ann"]);
});

describe("a UI built for LangChain's middleware", () => {
  test("keeps its batched requests and decisions", async () => {
    const gate = {
      description: ({ args }) => `Mail ${args.to}`,
      when: ({ toolCall }) => toolCall.args.to !== "me",
    };
    const { startThread, resumeThread, recipients } = await createFixture(
      [[ann, bob, cy, eve, { to: "me" }]],
      { gate },
    );
    const { __interrupt__ } = await startThread();
    expect(asBatch(__interrupt__.toReversed())).toEqual(asBatch(__interrupt__));
    expect(asBatch(__interrupt__).actionRequests).toEqual(
      [ann, bob, cy, eve].map((args) => ({ name: "mail", args, description: `Mail ${args.to}` })),
    );
    await expect(
      recordDecisions(rita, __interrupt__, { decisions: [{ type: "approve" }] }, decisionOptions),
    ).rejects.toThrow("1 decisions for 4");
    const decisions = [
      { type: "approve" },
      { type: "edit", editedAction: { name: "mail", args: { to: "rob" } } },
      { type: "respond", message: "Cy knows" },
      { type: "reject", message: "Not Eve" },
    ];
    await recordDecisions(rita, __interrupt__.toReversed(), { decisions }, decisionOptions);
    expect(getToolMessageTexts(await resumeThread()).join()).toMatch(
      /Sent to ann.*Sent to rob.*Cy knows.*Not Eve/s,
    );
    expect(recipients.sort()).toEqual(["ann", "me", "rob"]);
  });

  test("keeps its per-call requests and decisions, and an edit waits if the policy says so", async () => {
    const { startThread, resumeThread, recipients } = await createFixture([[ann, bob]], {
      gate: { operation: "strict" },
    });
    const { __interrupt__ } = await startThread();
    expect(__interrupt__.map(isToolApprovalInterrupt)).toEqual([true, true]);
    const findInterruptId = (to) => __interrupt__.find(({ value }) => value.args.to === to).id;
    const decisions = {
      [findInterruptId("bob")]: { type: "edit", edited_action: { name: "mail", args: cy } },
      [findInterruptId("ann")]: { type: "approve" },
    };
    await recordDecisions(rita, __interrupt__, decisions, decisionOptions);
    expect((await resumeThread()).__interrupt__).toMatchObject([{ value: { args: cy } }]);
    expect(recipients).toEqual(["ann"]);
  });
});

test("the feed names each thread to resume, also for an approval that waits for notBefore", async () => {
  const startTime = new Date(Date.now() + 2000).toISOString();
  const gate = { describe: ({ to }) => (to === "bob" ? { notBefore: startTime } : {}) };
  const { agent, client, startThread, recipients } = await createFixture([[ann, bob]], { gate });
  const paused = await startThread();
  await submitDecision(getInterruptReview(paused, "ann"), "reject");
  await submitDecision(getInterruptReview(paused, "bob"));
  for await (const ready of readyThreads(agent.graph, { client })) {
    expect(ready.config).toEqual(config);
    if (!(await agent.invoke(null, ready.config)).__interrupt__) break;
  }
  expect(recipients).toEqual(["bob"]);
});

describe("in a LangGraph node", () => {
  async function createGraphFixture(node: (postText: any) => Promise<unknown>) {
    const proposer = await createProposer();
    const posted: unknown[] = [];
    const postText = guardInNode(async (text: unknown) => posted.push(text), {
      operation: "run",
      target: proposer.name,
      client: proposer.client,
    });
    const graph = new StateGraph(Annotation.Root({ outcome: Annotation<unknown> }))
      .addNode("post", async () => ({ outcome: await node(postText) }))
      .addEdge(START, "post")
      .compile({ checkpointer: new MemorySaver() });
    return {
      ...proposer,
      posted,
      graph,
      postText,
      invokeGraph: (input: any) => graph.invoke(input, config) as Promise<any>,
    };
  }

  test("a node that runs again opens no second review and has no second effect", async () => {
    const { invokeGraph, posted, listReviews } = await createGraphFixture(async (postText) => [
      (await postText("Hello")).status,
      interrupt("More?"),
    ]);
    const review = getInterruptReview(await invokeGraph({}));
    expect(getInterruptReview(await invokeGraph(null))).toEqual(review);
    await submitDecision(review);
    expect((await invokeGraph(null)).__interrupt__).toMatchObject([{ value: "More?" }]);
    expect((await invokeGraph(new Command({ resume: "No" }))).outcome).toEqual([
      "already-ran",
      "No",
    ]);
    expect([posted, (await listReviews()).length]).toEqual([["Hello"], 1]);
    expect(getInterruptReview(await invokeGraph({})).id).not.toBe(review.id);
  });

  test("input that differs when the node runs again needs a new approval", async () => {
    let draftCount = 0;
    const { invokeGraph, posted, listReviews } = await createGraphFixture((postText) =>
      postText(`Draft ${++draftCount}`),
    );
    await submitDecision(getInterruptReview(await invokeGraph({})));
    await invokeGraph(null);
    expect(await listReviews()).toMatchObject([{ status: "pending", revision: 2 }]);
    expect(posted).toEqual([]);
  });

  test("the feed finds an interrupt that was checkpointed after its decision", async () => {
    const { invokeGraph, graph, client, posted } = await createGraphFixture((postText) =>
      postText("Quick"),
    );
    await submitDecision(getInterruptReview(await invokeGraph({})));
    let readCount = 0;
    const laggingGraph = {
      getState: (threadConfig) =>
        graph.getState(++readCount === 1 ? { configurable: { thread_id: "empty" } } : threadConfig),
    };
    const { value } = await readyThreads(laggingGraph, { client }).next();
    await graph.invoke(null, value.config);
    expect(posted).toEqual(["Quick"]);
  });

  test("keys distinguish a node's calls", async () => {
    const { invokeGraph, posted } = await createGraphFixture(async (postText) => [
      await postText("A", { key: "a" }),
      await postText("B", { key: "b" }),
    ]);
    await submitDecision(getInterruptReview(await invokeGraph({})));
    await submitDecision(getInterruptReview(await invokeGraph(null)));
    await invokeGraph(null);
    expect(posted).toEqual(["A", "B"]);
  });

  test("outside a graph it refuses before it proposes", async () => {
    const { postText, listReviews } = await createGraphFixture(async () => {});
    await expect(postText("Hello")).rejects.toThrow("thread_id");
    expect(await listReviews()).toEqual([]);
  });
});
