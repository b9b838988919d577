import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { startNode } from "../support/cli.ts";

test("the configuration has fewer than 60 lines", () => {
  const configuration = readFileSync("examples/production-change/countersign.yaml", "utf8");
  expect(configuration.split("\n").length).toBeLessThan(60);
});

test("the demo deploys one change after a freeze, and one by an override", async () => {
  const { code, stdout, stderr } = await startNode(["examples/production-change/demo.ts"]).ended;
  expect(code, stderr).toBe(0);
  const steps = stdout.replaceAll(/ *\n {14}| {2,}/g, " ").split(/^\d\. /m);
  expect(steps.slice(1)).toEqual(
    [
      /300 changes\. Each of 30 owners/,
      /Waiting for owner.*refused forbidden.*refused conflict.*Waiting for security/s,
      /approved Round 1\..*A production freeze is active.*No jobs/s,
      /running.*succeeded Round 1\..*cluster service-017@4f2a9c1 succeeded\n/s,
      /running.*succeeded Round 1\. Overridden by omar/s,
      /follow-ups: security.*follow-ups: none.*cluster service-017\S+ succeeded, service-242\S+ succeeded\n/s,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});
