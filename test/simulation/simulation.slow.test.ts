import { expect, test } from "vitest";
import { listUncoveredCases } from "./coverage.ts";
import { runSimulation } from "./runner.ts";

test("the ledger matches the model and keeps its invariants for every command and outcome", async () => {
  const coverage = {};
  for (
    let index = 1;
    index <= 30 || (index <= 120 && listUncoveredCases(coverage).length > 0);
    index += 1
  )
    await runSimulation(`1/${index}`, coverage);

  expect(listUncoveredCases(coverage)).toEqual([]);
}, 300_000);

test("the seed determines the whole simulation", async () => {
  const [first, repeated, other] = [{}, {}, {}];
  await runSimulation("2/1", first);
  await runSimulation("2/1", repeated);
  await runSimulation("2/2", other);

  expect(repeated).toEqual(first);
  expect(other).not.toEqual(first);
});
