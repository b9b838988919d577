import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { signalDecision } from "../../client/signals.ts";
import { startStack } from "../support/stack.ts";
import { createSigningPrincipal } from "./signing-fixture.ts";

let stack;
let bot;
let ci;
let chat;
let ann;
let reviewCount = 0;

beforeAll(async () => {
  stack = await startStack({
    policies: { pair: { rule: "quorum", need: 2, roles: ["release"] } },
    destinations: { script: { type: "caller" } },
    operations: { deploy: { policy: "pair", destination: "script" } },
  });
  const releaser = { kind: "human", roles: ["release"], proposes: ["deploy"] };
  ann = await stack.createPrincipal("ann", { ...releaser, aliases: ["slack:U1", "github:ann"] });
  await stack.createPrincipal("bob", { ...releaser, aliases: ["slack:U2"] });
  await stack.createPrincipal("boss", { ...releaser, aliases: ["ann's boss"] });
  await stack.createPrincipal("intern", { kind: "human" });
  bot = await stack.createPrincipal("bot", { kind: "agent", proposes: ["deploy"] });
  ci = await stack.createPrincipal("ci", {
    kind: "service",
    relaysFor: ["*"],
    proposes: ["deploy"],
  });
  chat = await createSigningPrincipal(stack, "chat", {
    kind: "service",
    roles: ["release"],
    relaysFor: ["ann*", "bob", "intern"],
  });
});
afterAll(() => stack.stop());

const proposeReview = (proposer, overrides = {}) =>
  proposer.propose({
    id: `r${++reviewCount}`,
    operation: "deploy",
    target: "",
    payload: reviewCount,
    ...overrides,
  });
const buildApproval = ({ digest }, overrides = {}) => ({
  digest,
  role: "release",
  verdict: "approve",
  ...overrides,
});

/** Each returns the refusal's code, or "counted". */
const channels = {
  HTTP: (review, overrides) =>
    chat.countersign.decide(review.id, buildApproval(review, overrides)).then(
      () => "counted",
      ({ code }) => code,
    ),
  signal: (review, overrides) =>
    signalDecision(chat, review.id, buildApproval(review, overrides)).then(
      ({ counted, code }) => (counted ? "counted" : code),
      ({ code }) => code,
    ),
};

describe.each(Object.entries(channels))("by %s", (_, relayDecision) => {
  test("a relayed decision is the person's, and the record names the relay too", async () => {
    const review = await proposeReview(bot);
    await relayDecision(review, { onBehalfOf: "slack:U1" });
    await relayDecision(review, { onBehalfOf: "bob", provenance: "ai-assisted" });
    expect(await bot.get(review.id)).toMatchObject({
      status: "approved",
      explanation: {
        counted: [
          { principal: "ann", via: "chat", provenance: "human" },
          { principal: "bob", via: "chat", provenance: "ai-assisted" },
        ],
      },
    });
  });

  test.for([
    ["someone outside relaysFor", "boss"],
    ["someone whose alias, but not ID, matches relaysFor", "ann's boss"],
    ["nobody", "slack:U9"],
    ["someone without the role, which the relay itself holds", "intern"],
  ])("a relay cannot decide for %s", async ([, onBehalfOf]) => {
    const review = await proposeReview(bot);
    expect(await relayDecision(review, { onBehalfOf })).toBe("forbidden");
    expect((await bot.get(review.id)).explanation.counted).toEqual([]);
  });

  test("a person for whom CI proposed cannot approve, through any channel", async () => {
    const review = await proposeReview(ci, { onBehalfOf: "github:ann" });
    expect(review).toMatchObject({ proposer: "ann", via: "ci" });
    expect(await relayDecision(review, { onBehalfOf: "slack:U1" })).toBe("forbidden");
    await expect(ann.decide(review.id, buildApproval(review))).rejects.toThrow(
      "their own proposal",
    );
    expect(await relayDecision(review, { onBehalfOf: "slack:U2" })).toBe("counted");
  });

  test("a person for whom CI revised cannot approve that revision", async () => {
    const { id, digest } = await proposeReview(bot);
    const revised = await ci.revise(id, { digest, payload: "edited", onBehalfOf: "github:ann" });
    expect(await relayDecision(revised, { onBehalfOf: "slack:U1" })).toBe("forbidden");
  });

  test("one person who answers through two channels counts once", async () => {
    const review = await proposeReview(bot);
    await ann.decide(review.id, buildApproval(review));
    await relayDecision(review, { onBehalfOf: "slack:U1" });
    expect(await bot.get(review.id)).toMatchObject({
      status: "pending",
      explanation: { counted: [{ principal: "ann" }], missing: [{ count: 1 }] },
    });
  });

  test("one decision ID cannot be read as two people's approval", async () => {
    const review = await proposeReview(bot);
    expect(await relayDecision(review, { id: "click", onBehalfOf: "ann" })).toBe("counted");
    expect(await relayDecision(review, { id: "click", onBehalfOf: "bob" })).toBe("conflict");
  });
});

test("a relay's own permissions do not extend to the person that it acts for", async () => {
  await expect(proposeReview(ci, { onBehalfOf: "intern" })).rejects.toThrow(
    "intern may not propose",
  );
});
