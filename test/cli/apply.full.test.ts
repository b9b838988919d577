import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runCli } from "../support/cli.ts";
import { setUpLedger } from "../support/ledger.ts";
import { listingPolicy } from "../support/scenario.ts";

const { resources, buildConfiguration, configure, proposeReview } = setUpLedger();

test("a dry run does not hold the payloads of all open reviews at once", async () => {
  await configure();
  // 500 KB in UTF-8. The euro sign makes it twice that in memory.
  const text = `€${"a".repeat(500_000)}`;
  for (let index = 0; index < 100; index += 1) await proposeReview({ payload: { index, text } });
  const cwd = mkdtempSync(join(tmpdir(), "countersign-apply-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const changed = buildConfiguration({ policy: { ...listingPolicy, rule: "first" } });
  writeFileSync(join(cwd, "countersign.yaml"), JSON.stringify(changed));

  const env = { DATABASE_URL: resources.url, NODE_OPTIONS: "--max-old-space-size=96" };
  expect(await runCli(["apply", "--dry-run"], { cwd, env })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("reopens 100 open rounds"),
  });
});
