import { expect, test } from "vitest";
import { setUpLedger } from "../support/ledger.ts";
import { rescheduledPayload, rewordedPayload } from "../support/scenario.ts";
import { findEntry, findVerificationError, resignRecord } from "./support.ts";

// Each record is valid until an event is attributed to another principal, and the record re-signed.

const { configureAndPropose, clients } = setUpLedger();

test.each([
  ["a field that is not editable", rescheduledPayload, "changes /payload/start"],
  ["an editor's own approval", rewordedPayload, "may not approve their own edit"],
])("a record with %s fails", async (_, payload, cause) => {
  const review = await configureAndPropose({
    policy: { rule: "first", roles: ["facts"], editableFields: ["/text"] },
  });
  const isEditable = payload === rewordedPayload;
  await review.revise({ payload }, isEditable ? "fred" : "bot");
  await review.approve("fay");
  const record = await clients.admin.record(review.id);
  expect(await findVerificationError(resignRecord(record))).toBeUndefined();

  const entry = findEntry(record, isEditable ? "decided" : "revised");
  entry.event.principal = "fred";
  expect(await findVerificationError(resignRecord(record))).toEqual({
    event: record.events.indexOf(entry) + 1,
    cause: expect.stringContaining(cause),
  });
});
