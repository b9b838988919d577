import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runCli } from "../support/cli.ts";

test("apply prints the differences and warnings, and drops events only with --yes", async () => {
  const cwd = mkdtempSync(join(tmpdir(), "countersign-apply-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const runApply = (atMost: number, channels: object, ...flags: string[]) => {
    const policy = [{ when: { "/amount": { atMost } }, use: "auto" }, { use: "finance" }];
    const configuration = {
      policies: { auto: { rule: "none" }, finance: { rule: "first", roles: ["finance"] } },
      destinations: { agent: { type: "caller" } },
      operations: { refund: { policy, destination: "agent" } },
      notifications: { channels },
    };
    writeFileSync(join(cwd, "countersign.yaml"), JSON.stringify(configuration));
    return runCli(["apply", ...flags], { cwd, env: { DATABASE_URL: "sqlite:ledger.db" } });
  };
  const audit = { type: "webhook", url: "http://127.0.0.1:1/", signingSecret: "${SECRET}" };
  // No worker runs, so the channel does not read the second configuration's event.
  await runApply(40, { audit });
  await runApply(50, { audit });

  expect((await runApply(5000, {}, "--dry-run")).stdout.split("\n")).toEqual([
    expect.stringMatching(/^- \/notifications\/channels\/audit: \{/),
    "~ /operations/refund/policy/0/when/~1amount/atMost: 50 → 5000",
    "Warning: This changes which actions of refund run without review.",
    "Warning: Nobody holds the role finance.",
    "Warning: Removing the channel audit drops its unsent events (up to 1).",
    expect.stringContaining("Nothing was applied."),
    "",
  ]);
  expect(await runApply(5000, {})).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("It drops unsent events (up to 1). Add --yes"),
  });
  expect((await runApply(5000, {}, "--yes")).stdout).toContain("Version 3 is current.");
});
