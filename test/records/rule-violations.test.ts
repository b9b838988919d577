import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { recordSignedDecisions } from "../../activities/signed-decisions.ts";
import { signDecision } from "../../client/signing.ts";
import { deriveOperationId } from "../../domain/digest.ts";
import { verifyRecord } from "../../domain/verification/record.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import {
  initialPayload,
  listingPolicy,
  rescheduledFacts,
  rewordedPayload,
  sendBehaviors,
} from "../support/scenario.ts";
import {
  findEntry,
  findVerificationError,
  removeEntry,
  replaceContent,
  resignRecord,
} from "./support.ts";

// Each record here is modified and re-signed, so only replaying the rules can detect the change.

const { configureAndPropose, clients, clock, resources, getServices } = setUpLedger();

async function createPublishedRecord(scenarioOptions?, beforeApproval?: (review) => unknown) {
  const review = await configureAndPropose(scenarioOptions);
  await beforeApproval?.(review);
  await review.approve();
  await review.runWorkflow();
  return exportValidRecord(review);
}

async function exportValidRecord({ id }) {
  const record = await clients.admin.record(id);
  expect(await findVerificationError(resignRecord(record))).toBeUndefined();
  return record;
}

async function expectVerificationError(record, entry, cause: string) {
  expect(await findVerificationError(resignRecord(record))).toEqual({
    event: record.events.indexOf(entry) + 1,
    cause: expect.stringContaining(cause),
  });
}

function delayEntries(record, firstEntry, duration: string) {
  for (const entry of record.events.slice(record.events.indexOf(firstEntry))) {
    entry.at = clock.getTimeAfter(duration);
    if (entry.event.decidedAt) entry.event.decidedAt = entry.at;
  }
}

test("an approved status without a required approval fails", async () => {
  const record = await createPublishedRecord();
  removeEntry(record, findEntry(record, "decided"));
  await expectVerificationError(
    record,
    findEntry(record, "status-changed"),
    "expected pending under the policy",
  );
  removeEntry(record, findEntry(record, "status-changed"));
  await expectVerificationError(
    record,
    findEntry(record, "claimed"),
    "while round status was pending",
  );
});

test.each([
  [{ principal: "bot" }, "may not approve their own proposal"],
  [{ principal: "fay" }, "one person fills one seat"],
  [{ role: "legal" }, "no role legal"],
  [{ provenance: "automated" }, "does not accept provenance automated"],
  [{ digest: `sha256:${"0".repeat(64)}` }, "for another packet"],
  [{ stage: 1 }, "stage is 1; expected 0"],
])("a decision that counted with %o fails", async (change, cause) => {
  const record = await createPublishedRecord();
  Object.assign(findEntry(record, "decided", 1).event, change);
  await expectVerificationError(record, findEntry(record, "decided", 1), cause);
});

test("a decision after the round's deadline fails, even without an expiry event", async () => {
  const record = await createPublishedRecord({ policy: { ...listingPolicy, decideWithin: "1h" } });
  delayEntries(record, findEntry(record, "decided", 1), "1h");
  await expectVerificationError(record, findEntry(record, "decided", 1), "round 1 was closed");
});

test("a claim or a send on a lapsed approval fails", async () => {
  for (const type of ["claimed", "send-started"]) {
    const record = await createPublishedRecord({
      policy: { ...listingPolicy, approvalLasts: "1h" },
    });
    delayEntries(record, findEntry(record, type), "1h");
    await expectVerificationError(
      record,
      findEntry(record, type),
      "while round status was pending",
    );
  }
});

test("a claim outside the action's time window fails", async () => {
  const late = await createPublishedRecord({ proposal: { notAfter: clock.getTimeAfter("1h") } });
  delayEntries(late, findEntry(late, "claimed"), "1h");
  await expectVerificationError(late, findEntry(late, "claimed"), "while round status was expired");

  const review = await configureAndPropose({ proposal: { notBefore: clock.getTimeAfter("1h") } });
  await review.approve();
  await review.runWorkflowAfter("1h");
  const early = await exportValidRecord(review);
  findEntry(early, "claimed").at = early.events[0].at;
  await expectVerificationError(early, findEntry(early, "claimed"), "before notBefore");
});

test("running anything but the approved packet fails", async () => {
  const record = await createPublishedRecord({}, (review) =>
    review.revise({ payload: rewordedPayload }),
  );
  const claim = findEntry(record, "claimed");
  const { digest } = findEntry(record, "round-opened").event;
  claim.event.operationId = deriveOperationId(digest, 1);
  await expectVerificationError(record, claim, "the operationId derived from digest");
  claim.event.digest = digest;
  await expectVerificationError(record, claim, "expected the approved packet's digest");
});

test("a payload or a policy replaced after approval fails", async () => {
  const swapped = await createPublishedRecord();
  const { event } = findEntry(swapped, "proposed");
  replaceContent(swapped, event, (draft) => ({
    ...draft,
    action: { ...draft.action, payload: rewordedPayload },
  }));
  findEntry(swapped, "round-opened").event.outline.draft = event.content;
  await expectVerificationError(
    swapped,
    findEntry(swapped, "round-opened"),
    "does not hash to the round's digest",
  );

  const weakened = await createPublishedRecord();
  findEntry(weakened, "round-opened").event.outline.policy.rule = "first";
  await expectVerificationError(
    weakened,
    findEntry(weakened, "round-opened"),
    "does not hash to the round's digest",
  );
});

test("a second claim or send of a claimed approval fails", async () => {
  for (const [type, cause] of [
    ["claimed", "already claimed"],
    ["send-started", "after its outcome was settled"],
  ]) {
    const record = await createPublishedRecord();
    record.events.push({ ...findEntry(record, type) });
    await expectVerificationError(record, record.events.at(-1), cause);
  }
});

test("reopening an outcome that a person has settled fails", async () => {
  const review = await configureAndPropose({ destination: { lookup: undefined } });
  await review.approve();
  review.onNextSend(sendBehaviors.drop);
  await review.runWorkflow();
  await clients.olga.settle(review.id, { status: "failed", evidence: "Looked." });
  const record = await exportValidRecord(review);
  record.events.push({
    ...record.events.at(-1),
    event: findEntry(record, "outcome-changed").event,
  });
  await expectVerificationError(record, record.events.at(-1), "reopens an outcome that was failed");
});

test("an outcome without evidence fails", async () => {
  const record = await createPublishedRecord({ destination: { lookup: undefined } }, (review) =>
    review.onNextSend(sendBehaviors.drop),
  );
  const outcome = findEntry(record, "outcome-changed");
  outcome.event.status = "succeeded";
  await expectVerificationError(record, outcome, "no observation confirmed");
  outcome.event.status = "failed";
  await expectVerificationError(record, outcome, "may have taken effect");
});

test("a claim by anyone but the proposer fails", async () => {
  const record = await createPublishedRecord({ destination: callerDestination });
  const { digest } = findEntry(record, "round-opened").event;
  const claim = { type: "claimed", operationId: deriveOperationId(digest, 1), attempt: 1, digest };
  const event = { ...claim, configuration: digest, claimant: "sam" };
  record.events.push({ ...record.events.at(-1), event });
  await expectVerificationError(
    record,
    record.events.at(-1),
    "claimant sam and destination type caller; expected proposer bot",
  );
});

test.each([
  [
    "an edit in its scope",
    (review) => review.revise({ payload: { ...initialPayload, start: "15:00" } }),
  ],
  [
    "changed facts in its scope",
    (review) => review.writeFacts(rescheduledFacts).then(review.runWorkflow),
  ],
])("an approval carried over %s fails", async (_, change) => {
  const carry = {
    facts: { fields: ["/start"], contexts: ["schedule:*"] },
    copy: { fields: ["/text"] },
  };
  const review = await configureAndPropose({
    policy: { ...listingPolicy, carry },
    destination: callerDestination,
  });
  await review.approve();
  await change(review);
  const record = await exportValidRecord(review);
  const carried = findEntry(record, "approval-carried");
  expect(carried.event.decision.principal).toBe("cal");
  const { type: __, ...decision } = findEntry(record, "decided").event;
  carried.event.decision = decision;
  await expectVerificationError(record, carried, "does not carry this approval by fay");
});

test("missing content fails, even with a valid record signature", async () => {
  const record = await createPublishedRecord();
  delete record.contents[findEntry(record, "observed").event.content];
  await expectVerificationError(record, findEntry(record, "observed"), "no event erased it");
});

test("full facts do not substitute for a missing excerpt, which would leave a packet unchecked", async () => {
  const record = await createPublishedRecord({}, (review) =>
    review.revise({ contexts: [{ key: review.key, reason: "The time.", fields: ["/start"] }] }),
  );
  record.excerpts = {};
  await expectVerificationError(record, findEntry(record, "round-opened", 1), "no event erased it");
});

test.each([
  ["ed25519", {}],
  ["ec", { namedCurve: "P-256" }],
])("a decision signed with an %s key counts only as it was signed", async (type, options) => {
  const { privateKey, publicKey } = generateKeyPairSync(type, options);
  await clients.admin.admin.putKey("ci", type, publicKey.export({ format: "jwk" }));
  const review = await configureAndPropose();
  const signer = { key: privateKey, keyId: type, principal: "ci", ledger: resources.ledger.id };
  const body = { id: "d1", digest: review.first.digest, role: "facts", verdict: "ask" as const };
  const decision = { ...body, reason: "Which room?", onBehalfOf: "chat:fay" };
  const signForReview = async (id) =>
    (await signDecision(signer, id, decision, { lasts: "3650d" })).jws;
  await recordSignedDecisions(getServices(), review.id, [await signForReview(review.id)]);
  const validRecord = await exportValidRecord(review);
  expect((await verifyRecord(validRecord)).signedDecisions).toBe(1);

  const withJws = (jws) => (value) => ({ ...value, signature: { ...value.signature, jws } });
  const otherReviewJws = await signForReview("another-review");
  const forgeries = [
    [(_, event) => Object.assign(event, { verdict: "approve" }), "for another decision"],
    [(_, event) => Object.assign(event, { via: "other" }), "for another decision"],
    [
      (record, event) => replaceContent(record, event, (value) => ({ ...value, reason: "" })),
      "for another",
    ],
    [
      (record, event) => replaceContent(record, event, withJws(otherReviewJws)),
      "for another decision",
    ],
    [
      (record, event) => replaceContent(record, event, withJws(`${otherReviewJws}A`)),
      "does not verify",
    ],
    [(record) => delayEntries(record, findEntry(record, "decided"), "3650d"), "had expired"],
  ] as const;
  for (const [forge, cause] of forgeries) {
    const record = structuredClone(validRecord);
    forge(record, findEntry(record, "decided").event);
    await expectVerificationError(record, findEntry(record, "decided"), cause);
  }
});
