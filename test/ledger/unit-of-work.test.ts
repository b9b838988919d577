import { expect, test } from "vitest";
import { releaseHold, reserveHold } from "../../domain/execution/hold.ts";
import { runInTransaction } from "../../ledger/index.ts";
import { callerDestination, setUpLedger } from "../support/ledger.ts";
import { listingPolicy, rewordedPayload } from "../support/scenario.ts";

const { configure, configureAndPropose, createDraft, resources } = setUpLedger();

function editAndApprove(id: string, digest: string) {
  return runInTransaction(resources.ledger, async (unit) => {
    const revision = { id: "edit", digest, payload: rewordedPayload };
    const { state } = await unit.executeCommand(id, {
      type: "revise",
      sender: "fay",
      body: revision,
    });
    const body = {
      id: "approval",
      digest: state.round.digest,
      role: "facts",
      verdict: "approve",
    } as const;
    return unit.executeCommand(id, { type: "decide", sender: "fay", body });
  });
}

test("two commands commit together, and the second sees the first", async () => {
  const review = await configureAndPropose({
    policy: { ...listingPolicy, editorMayApprove: true },
  });
  await editAndApprove(review.id, review.first.digest);
  expect(await review.read()).toMatchObject({
    revision: 2,
    explanation: { counted: [{ principal: "fay", round: 2 }] },
  });
});

test("a refused second command rolls back the first", async () => {
  const review = await configureAndPropose();
  await expect(editAndApprove(review.id, review.first.digest)).rejects.toThrow("own edit");
  expect(await review.read()).toMatchObject({ revision: 1, digest: review.first.digest });
  expect(await review.listEvents("revised")).toEqual([]);
});

test("an unreviewed action is proposed and claimed in one transaction", async () => {
  await configure({ policy: { rule: "none" }, destination: callerDestination });
  const { id, action, read } = createDraft();
  const { lease } = await runInTransaction(resources.ledger, async (unit) => {
    await unit.executeCommand(id, { type: "propose", sender: "bot", body: { id, ...action } });
    return unit.executeCommand(id, {
      type: "claim",
      sender: "bot",
      body: { id: "claim", ...action },
    });
  });
  expect((await read()).execution).toMatchObject({
    status: "running",
    operationId: lease!.operationId,
  });
});

test("a hold has one holder, who alone can release it", () => {
  const hold = reserveHold(reserveHold({}, "first"), "first");
  expect(hold).toEqual({ reservations: [{ holder: "first" }] });
  expect(() => reserveHold(releaseHold(hold, "second"), "second")).toThrow(
    "review first has reserved",
  );
  expect(reserveHold(releaseHold(hold, "first"), "second")).toEqual({
    reservations: [{ holder: "second" }],
  });
});
