import { describe, expect, test } from "vitest";
import { buildMessageContent } from "../../activities/notifications/messages.ts";
import { findVerificationError } from "../records/support.ts";
import { setUpLedger } from "../support/ledger.ts";
import {
  expectRefusal,
  initialPayload,
  listingPolicy,
  rescheduledFacts,
  rescheduledPayload,
  rewordedPayload,
} from "../support/scenario.ts";

const { configure, configureAndPropose, clients } = setUpLedger();

const single = { rule: "first", roles: ["facts"] };
const lenient = { ...single, editorMayApprove: true };
const textOnly = { ...lenient, editableFields: ["/text"] };

describe("edit and approve", () => {
  // biome-ignore format: one case a line
  test.each([
    ["an editor may approve", lenient, "fay", { payload: rewordedPayload }, "approved"],
    ["another role is missing", { ...listingPolicy, editorMayApprove: true }, "fay", { payload: rewordedPayload }, "pending"],
    ["the field is editable", textOnly, "fay", { payload: rewordedPayload }, "approved"],
    ["the payload becomes null", lenient, "fay", { payload: null }, "approved"],
  ] as const)("is accepted if %s", async (_, policy, actorId, fields, status) => {
    const review = await configureAndPropose({ policy });
    const { digest, ...result } = await review.decide(actorId, "approve", fields);
    expect(digest).not.toBe(review.first.digest);
    expect(result).toMatchObject({
      status,
      round: 2,
      author: "fay",
      explanation: { editors: ["fay"], counted: [{ principal: "fay", digest }] },
    });
    await review.runWorkflow();
    expect(review.listEffects()).toEqual(status === "approved" ? [fields.payload] : []);
    expect(await findVerificationError(await clients.admin.record(review.id))).toBeUndefined();
  });

  // biome-ignore format: one case a line
  test.each([
    ["an editor may not approve", single, "fay", {}, "forbidden", "own edit. The edit was not saved. Edit and approve needs editorMayApprove"],
    ["a field is not editable", textOnly, "fay", { payload: rescheduledPayload }, "forbidden", "/payload/start: only the proposer"],
    ["the sender has no role", lenient, "cal", {}, "forbidden", "role holders"],
    ["the verdict is reject", lenient, "fay", { verdict: "reject" }, "invalid", "requires the verdict approve"],
    ["a reason is missing", { ...lenient, requireReason: ["approve"] }, "fay", {}, "invalid", "/reason"],
    ["the role is not automated", { ...lenient, roles: ["copy"] }, "checker", {}, "forbidden", "automated checks"],
    ["it would be the last", lenient, "fay", { unlessLast: true }, "changed", "/unlessLast"],
  ] as const)("stores nothing if %s", async (_, policy, actorId, fields, code, message) => {
    const review = await configureAndPropose({ policy });
    const events = await review.listEvents();
    await expectRefusal(review.decide(actorId, "approve", { payload: rewordedPayload, ...fields }), code, message);
    expect(await review.listEvents()).toEqual(events);
  });

  test.each([
    ["a rejection", (review) => review.decide("fred", "reject"), "conflict"],
    ["changed facts", (review) => review.writeFacts(rescheduledFacts), "stale"],
    ["another edit", (review) => review.revise({ payload: rescheduledPayload }), "stale"],
  ])("is refused after %s that its sender has not seen", async (_, intervene, code) => {
    const review = await configureAndPropose({ policy: lenient });
    await intervene(review);
    const fields = { digest: review.first.digest, payload: rewordedPayload };
    await expectRefusal(review.decide("fay", "approve", fields), code);
    expect((await review.listEvents()).filter(({ principal }) => principal === "fay")).toEqual([]);
  });

  test("is refused if the edit is routed to a policy without the sender's role", async () => {
    const review = await configureAndPropose({
      policy: lenient,
      more: { policies: { legal: { ...lenient, roles: ["legal"] } } },
      operation: {
        policy: [{ when: { "/start": { is: "15:00" } }, use: "legal" }, { use: "listing" }],
      },
    });
    const fields = { payload: rescheduledPayload };
    await expectRefusal(review.decide("fay", "approve", fields), "forbidden", "no role facts");
    const { digest } = review.first;
    expect(await clients.fay.previewRevision(review.id, { digest, ...fields })).toMatchObject({
      policy: "legal",
      isReadable: false,
      seats: [],
      missing: [{ roles: ["legal"], candidates: ["lee"] }],
    });
    expect(await review.read()).toMatchObject({ round: 1, digest });
  });

  test("drops the approvals of the previous round", async () => {
    const review = await configureAndPropose({
      policy: { ...listingPolicy, editorMayApprove: true },
    });
    await review.approve("cal");
    await review.decide("fay", "approve", { payload: rewordedPayload });
    expect(await review.listCountedPrincipals()).toEqual(["fay"]);
  });

  test("with the current payload is a plain approval, under any policy", async () => {
    const review = await configureAndPropose({ policy: single });
    expect(await review.decide("fay", "approve", { payload: initialPayload })).toMatchObject({
      status: "approved",
      round: 1,
      explanation: { editors: [] },
    });
  });

  test("is idempotent, also after a later revision", async () => {
    const review = await configureAndPropose({ policy: lenient });
    const fields = { id: "once", digest: review.first.digest, payload: rewordedPayload };
    await Promise.all([1, 2].map(() => review.decide("fay", "approve", fields)));
    await review.revise({ payload: rescheduledPayload });
    expect(await review.decide("fay", "approve", fields)).toMatchObject({
      round: 3,
      status: "pending",
    });
    expect(await review.listEvents("decided")).toHaveLength(1);
    await expectRefusal(review.decide("fay", "approve", { ...fields, payload: 1 }), "conflict");
  });
});

describe("editableFields", () => {
  const payload = { note: "a", limits: { cpu: 1 }, rows: [{ to: "Ann", amount: 1 }] };
  const policy = { ...single, editableFields: ["/limits", "/rows/*/amount", "/optional"] };

  test.each([
    [{ payload: { ...payload, limits: { cpu: 2, memory: 1 } } }, undefined],
    [{ payload: { ...payload, rows: [{ to: "Ann", amount: 2 }] } }, undefined],
    [{ payload: { ...payload, optional: true } }, undefined],
    [{ payload: { ...payload, note: "b" } }, "/payload/note"],
    [{ payload: { ...payload, limitsExtra: 1 } }, "/payload/limitsExtra"],
    [{ payload: { ...payload, rows: [{ to: "Bob", amount: 1 }] } }, "/payload/rows/0/to"],
    [{ payload: { ...payload, rows: [] } }, "/payload/rows/0"],
    [{ payload: "text" }, "/payload"],
    [{ target: "other" }, "/target"],
    [{ title: "Other" }, "/title"],
    [{ contexts: [] }, "/contexts/0"],
    [{ labels: { team: "a" } }, "/labels"],
  ])("a reviewer's edit %j is refused at %s", async (edits, pointer) => {
    const review = await configureAndPropose({ policy, proposal: { payload } });
    // pat may propose the operation, but is not this review's proposer.
    if (pointer) await expectRefusal(review.revise(edits, "pat"), "forbidden", `${pointer}: only`);
    await review.revise(edits, pointer ? "bot" : "pat");
    expect(await findVerificationError(await clients.admin.record(review.id))).toBeUndefined();
  });

  test("a new limit also binds a round that was rejected before it", async () => {
    const review = await configureAndPropose({ policy: single });
    await review.decide("fred", "reject");
    await configure({ policy: { ...single, editableFields: [] } });
    await expectRefusal(review.revise({ payload: rewordedPayload }, "fay"), "forbidden", "nothing");
    expect((await clients.fay.get(review.id)).you.editableFields).toEqual([]);
    expect((await clients.bot.get(review.id)).you.editableFields).toBeUndefined();
  });

  test("those with listed values are choices, and no other value is accepted", async () => {
    const schema = {
      type: "object",
      $defs: { strategy: { enum: ["rolling", "canary"] } },
      properties: {
        strategy: { $ref: "#/$defs/strategy" },
        region: { enum: ["eu", "us"] },
        rows: {
          type: "array",
          items: {
            type: "object",
            properties: { speed: { oneOf: [{ const: 1, title: "Slow" }] } },
          },
        },
      },
    };
    const review = await configureAndPropose({
      policy: { ...lenient, editableFields: ["/strategy", "/rows/*/speed", "/note"] },
      operation: { schema },
      proposal: { payload: { strategy: "rolling" } },
    });
    expect(review.first.choices).toEqual([
      { field: "/strategy", options: [{ value: "rolling" }, { value: "canary" }] },
      { field: "/rows/*/speed", options: [{ value: 1, title: "Slow" }] },
    ]);
    const choose = (strategy) => review.decide("fay", "approve", { payload: { strategy } });
    await expectRefusal(choose("other"), "invalid", "/payload/strategy");
    const edited = await choose("canary");
    const buildLines = (kind, view) => buildMessageContent(kind, [view], "fay", "").parts[0].lines;
    expect(buildLines("turn", review.first)).toContain(
      "Reviewers choose /strategy and /rows/*/speed.",
    );
    expect(buildLines("finished", edited)).toContain("The action was edited by fay.");
    await review.runWorkflow();
    expect(review.listEffects()).toEqual([{ strategy: "canary" }]);
  });
});

test("unlessLast refuses only the approval that would complete the policy", async () => {
  const review = await configureAndPropose();
  const fields = { unlessLast: true };
  await review.decide("cal", "approve", fields);
  await expectRefusal(review.decide("fay", "approve", fields), "changed");
  expect(await review.listEvents("decided")).toHaveLength(1);
  await review.approve("fay");
  await review.decide("fred", "approve", fields);
  expect(await review.listCountedPrincipals()).toEqual(["cal", "fay", "fred"]);
});

test("a revision's reason is recorded as its author's comment", async () => {
  const review = await configureAndPropose();
  const { packet } = await review.revise({ payload: rewordedPayload, reason: "A typo." }, "fay");
  expect(packet?.action).not.toHaveProperty("reason");
  expect(await review.listEvents("commented")).toMatchObject([
    { principal: "fay", stored: "A typo." },
  ]);
});
