import { expect, test } from "vitest";
import { startJobService } from "../support/job-service.ts";
import { setUpLedger } from "../support/ledger.ts";
import { findEntry, findVerificationError, removeEntry, resignRecord } from "./support.ts";

// Each record here is modified and re-signed, so only replaying the rules can detect the change.

const { configureAndPropose, clients } = setUpLedger();

const getAcceptance = (record) => findEntry(record, "observed");
const getJobResult = (record) => findEntry(record, "observed", -1);
const getOutcome = (record) => findEntry(record, "outcome-changed");

/** Inserts `event` after `entry`, for the record's operation. */
function insertEvent(record, entry, event) {
  const { operationId } = getOutcome(record).event;
  record.events.splice(record.events.indexOf(entry) + 1, 0, {
    ...entry,
    event: { operationId, ...event },
  });
}

function replaceJobResultWithOutcome(record, status) {
  removeEntry(record, getJobResult(record));
  getOutcome(record).event.status = status;
}

const resend = { type: "send-started", sendId: "second" };
const settlement = {
  type: "outcome-changed",
  status: "failed",
  why: { code: "settled", principal: "olga" },
  settledBy: "olga",
};

const forgeries: [(record) => unknown, string][] = [
  [
    (record) => Object.assign(getOutcome(record).event, { status: "succeeded" }),
    "expected incomplete",
  ],
  [
    (record) => Object.assign(getOutcome(record).event, { status: "failed" }),
    "expected incomplete",
  ],
  [
    (record) => replaceJobResultWithOutcome(record, "succeeded"),
    "succeeded, but no observation confirmed",
  ],
  [
    (record) => replaceJobResultWithOutcome(record, "incomplete"),
    "incomplete, but no observation confirmed",
  ],
  [(record) => replaceJobResultWithOutcome(record, "failed"), "may have taken effect"],
  [(record) => removeEntry(record, getAcceptance(record)), "the destination had not accepted"],
  [(record) => Object.assign(getAcceptance(record).event, { source: "lookup" }), "expected a send"],
  [(record) => Object.assign(getJobResult(record).event, { result: "fenced" }), "from a job"],
  [
    (record) => insertEvent(record, getAcceptance(record), resend),
    "sent again after the destination accepted",
  ],
  [(record) => insertEvent(record, getOutcome(record), resend), "after its outcome was settled"],
  [(record) => insertEvent(record, getOutcome(record), settlement), "expected incomplete"],
  [
    (record) => insertEvent(record, getOutcome(record), { type: "retried", principal: "olga" }),
    "has status incomplete",
  ],
];

test("a record that misapplies a job or incomplete fails", async () => {
  const service = await startJobService();
  const review = await configureAndPropose({ destination: service.define() });
  await review.approve();
  await review.runWorkflow();
  service.jobs[0]!.status = "failed";
  expect((await review.runWorkflowAfter("1m")).execution.status).toBe("incomplete");
  const validRecord = await clients.admin.record(review.id);
  expect(await findVerificationError(resignRecord(validRecord))).toBeUndefined();

  for (const [forge, cause] of forgeries) {
    const record = structuredClone(validRecord);
    forge(record);
    expect((await findVerificationError(resignRecord(record)))?.cause).toContain(cause);
  }
});
