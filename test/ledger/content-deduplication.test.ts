import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { verifyRecord } from "../../domain/verification/record.ts";
import { setUpLedger } from "../support/ledger.ts";

const { configureAndPropose, clients, resources } = setUpLedger();

const generateLines = () => Array.from({ length: 2000 }, () => randomBytes(48).toString("hex"));
const payloadBytes = JSON.stringify(generateLines()).length;

async function countStoredBytes(id: string) {
  const rows = await resources.ledger.db
    .selectFrom("contents")
    .select("body")
    .where("chain", "=", `review/${id}`)
    .execute();
  return rows.reduce((total, { body }) => total + body.length, 0);
}

const readAction = async (id: string, round: number) =>
  (await clients.rita.round(id, round)).packet?.action;

test("revisions of the title, and of one line, store the payload once", async () => {
  const lines = generateLines();
  const review = await configureAndPropose({ proposal: { payload: lines } });
  for (let index = 0; index < 10; index += 1) await review.revise({ title: `Títle 😀 ${index}` });
  const editedLines = lines.with(1000, "edited");
  await review.revise({ payload: editedLines });

  expect(await countStoredBytes(review.id)).toBeLessThan(payloadBytes * 1.05);
  expect(await readAction(review.id, 6)).toMatchObject({ title: "Títle 😀 4", payload: lines });
  await review.approve();
  await review.runWorkflow();
  expect(review.listEffects()).toEqual([editedLines]);
  const record = await clients.rita.record(review.id);
  expect((await verifyRecord(record)).state.round.revision).toBe(12);
});

test("a replaced payload is stored once too", async () => {
  const review = await configureAndPropose({ proposal: { payload: generateLines() } });
  const payload = generateLines();
  await review.revise({ payload });
  for (let index = 0; index < 5; index += 1) await review.revise({ title: `Title ${index}` });

  expect(await countStoredBytes(review.id)).toBeLessThan(payloadBytes * 2.05);
  expect(await readAction(review.id, 7)).toMatchObject({ title: "Title 4", payload });
});

test("an erasure deletes every delta, and leaves an identical review intact", async () => {
  const proposal = { payload: generateLines() };
  const erased = await configureAndPropose({ proposal });
  const kept = await configureAndPropose({ proposal });
  for (const review of [erased, kept]) await review.revise({ title: "Revised" });
  await clients.bot.withdraw(erased.id);
  await clients.admin.erase(erased.id);

  expect(await countStoredBytes(erased.id)).toBe(0);
  expect(await readAction(kept.id, 2)).toMatchObject({ title: "Revised", ...proposal });
});
