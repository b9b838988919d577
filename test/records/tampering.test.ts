import { createPublicKey, verify } from "node:crypto";
import canonicalize from "canonicalize";
import { beforeAll, expect, test } from "vitest";
import { setUpLedger } from "../support/ledger.ts";
import {
  expectRefusal,
  initialFacts,
  rescheduledFacts,
  rewordedPayload,
} from "../support/scenario.ts";
import { findEntry, findVerificationError, recomputeChain } from "./support.ts";

const { configureAndPropose, clients, restart } = setUpLedger();
let validRecord;
const cloneRecord = () => structuredClone(validRecord);
const listSequenceNumbers = () => validRecord.events.map(({ seq }) => seq);

beforeAll(async () => {
  const review = await configureAndPropose();
  await review.decide("fay", "approve", { reason: "Checked the room." });
  await review.writeFacts(rescheduledFacts);
  await review.runWorkflow();
  await review.revise({ payload: rewordedPayload });
  await review.approve();
  await review.runWorkflow();
  validRecord = await clients.rita.record(review.id);
});

test("an unmodified record verifies, and its signature needs only RFC 8785 and Ed25519", async () => {
  expect(await findVerificationError(validRecord)).toBeUndefined();
  expect(findEntry(validRecord, "outcome-changed").event.status).toBe("succeeded");

  const { key } = await clients.sam.transport.request("GET", "/v1/record-key");
  const { signature, ...signed } = validRecord;
  const jwk = { kty: "OKP", crv: "Ed25519", x: key.replace("ed25519:", "") };
  const publicKey = createPublicKey({ key: jwk, format: "jwk" });
  expect(
    verify(null, Buffer.from(canonicalize(signed)), publicKey, Buffer.from(signature, "base64url")),
  ).toBe(true);
});

test("the record key persists across a restart", async () => {
  await restart();
  expect((await clients.rita.record(validRecord.review)).signer).toBe(validRecord.signer);
});

const mutations = {
  altered: (events, index) => {
    events[index].at = "2030-05-01T09:00:00.001Z";
  },
  extended: (events, index) => {
    events[index].event.note = "injected";
  },
  removed: (events, index) => events.splice(index, 1),
  truncated: (events, index) => events.splice(index),
  reordered: (events, index) => events.splice(index, 2, events[index + 1], events[index]),
};

test.each(Object.keys(mutations))(
  "any %s event fails with its sequence number, also on a recomputed chain",
  async (kind) => {
    for (const sequenceNumber of listSequenceNumbers().slice(
      0,
      kind === "reordered" ? -1 : undefined,
    )) {
      const record = cloneRecord();
      mutations[kind](record.events, sequenceNumber - 1);
      expect(await findVerificationError(record)).toMatchObject({ event: sequenceNumber });
      expect(await findVerificationError(recomputeChain(record))).toMatchObject({
        event: sequenceNumber,
      });
    }
  },
);

test("any content that is altered or missing fails at the event that references it", async () => {
  for (const digest of Object.keys(validRecord.contents)) {
    const { seq } = validRecord.events.find(({ event }) => JSON.stringify(event).includes(digest));
    const record = cloneRecord();
    record.contents[digest].value = "forged";
    expect(await findVerificationError(record)).toEqual({
      event: seq,
      cause: expect.stringContaining("altered"),
    });
    delete record.contents[digest];
    expect(await findVerificationError(record)).toEqual({
      event: seq,
      cause: expect.stringContaining("missing"),
    });
  }
});

test.each([
  { review: "other" },
  { ledger: "other" },
  { exportedAt: "2031-01-01T00:00:00Z" },
  { signer: `ed25519:${"A".repeat(43)}` },
  { signature: "A".repeat(86) },
  { events: [null] },
  { events: null },
  { format: 2 },
  { note: "injected" },
])("a record with %o does not verify", async (change) => {
  expect(await findVerificationError({ ...cloneRecord(), ...change })).toBeDefined();
});

test("a record contains only the fields of a context that reviewers were shown", async () => {
  const review = await configureAndPropose({
    operation: { requires: [{ key: "schedule:{target}", fields: ["/start"] }] },
    proposal: { contexts: [] },
  });
  const record = await clients.fay.record(review.id);
  expect(JSON.stringify(record)).not.toContain(`"${initialFacts.room}"`);
  expect(Object.values(record.excerpts)).toEqual([{ "/start": initialFacts.start }]);
  expect(await findVerificationError(record)).toBeUndefined();

  Object.values(record.excerpts)[0]["/start"] = "03:00";
  expect(await findVerificationError(record)).toEqual({
    event: 2,
    cause: expect.stringContaining("digest"),
  });
});

test("a principal without read access to a review cannot export its record", async () => {
  await expectRefusal(clients.sam.record(validRecord.review), "not-found");
  expect(await clients.sam.transport.request("GET", "/v1/records")).toMatchObject({ records: [] });
});
