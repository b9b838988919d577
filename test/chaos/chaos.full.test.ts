import { expect, test } from "vitest";
import { faults } from "./faults.ts";
import { runChaos } from "./runner.ts";

test("each approval has one correct outcome under every kind of fault", {
  timeout: 420_000,
}, async () => {
  const faultNames = Object.keys(faults);
  const result = await runChaos({
    reviews: 150,
    faults: faultNames.length,
    seed: "1",
    database: "postgres",
  });

  expect(Object.values(result.findings).flat()).toEqual([]);
  expect(Object.keys(result.injectedFaults)).toEqual(faultNames);
  expect(result.evidence.filter(({ effects }) => effects.length === 1).length).toBeGreaterThan(50);
  expect(result.evidence.filter(({ clientLog }) => !clientLog.approved).length).toBeGreaterThan(20);
  const callStatuses = result.evidence.flatMap(({ clientLog }) => clientLog.callStatuses ?? []);
  expect(new Set(callStatuses)).toEqual(new Set(["succeeded", "already-ran", "unknown"]));
  const jobOutcomes = result.evidence.flatMap(({ review }) =>
    review?.execution.acceptedAt ? [review.execution.status] : [],
  );
  expect(new Set(jobOutcomes)).toEqual(new Set(["succeeded", "incomplete"]));
});
