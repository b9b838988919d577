import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import { startNode } from "../support/cli.ts";

const runBash = (script: string) => promisify(execFile)("bash", ["-c", script]);

test("the commands that npm start prints work as pasted, and a restart changes nothing", async () => {
  const dataDirectory = mkdtempSync(join(tmpdir(), "countersign example's "));
  const flags = [
    "--data",
    dataDirectory,
    "--port",
    `${await findFreePort()}`,
    "--temporal-port",
    `${await findFreePort()}`,
  ];
  onTestFinished(() => rmSync(dataDirectory, { recursive: true, force: true }));
  const startExample = async () => {
    const example = startNode(["examples/event-listing/start.ts", ...flags]);
    const stopExample = () => {
      example.child.kill("SIGINT");
      return example.ended;
    };
    onTestFinished(async () => void (await stopExample()));
    const [startupMessage] = await example.waitForOutput(/^[\s\S]*npm run demo/);
    return { startupMessage, stopExample };
  };

  const { startupMessage, stopExample } = await startExample();
  expect(startupMessage.match(/\/sign-in#\S+/g)).toHaveLength(3);
  const [shellFunction, ...commands] = startupMessage.match(/^ {2}(cs|curl).*$/gm)!;
  // A person takes longer to paste the edit than round 2 takes to open.
  const waitForRoundTwo = 'until cs admin show E17 | grep -q "E17 · round 2"; do :; done';
  const script = commands.flatMap((command) =>
    command.includes("revise") ? [waitForRoundTwo, command] : command,
  );
  const { stdout, stderr } = await runBash([shellFunction, ...script].join("\n"));
  expect(stderr).toContain("The decision does not count.");
  expect(stdout).toContain("A lookup found it at the destination.");

  const siteUrl = startupMessage.match(/Listing site +(\S+)/)![1];
  const takeSnapshot = async () => ({
    page: await (await fetch(siteUrl)).text(),
    reviews: JSON.parse(
      (await runBash(`${shellFunction}\ncs admin list --json`)).stdout,
    ).reviews.map(({ id, round, status }) => `${id} ${round} ${status}`),
  });
  const before = await takeSnapshot();
  expect(before.reviews).toEqual([
    "E17 3 approved",
    "E18 1 approved",
    "E19 1 pending",
    "E20 2 pending",
  ]);
  expect(before.page.match(/<h2>.*<\/h2>/g)).toEqual([
    "<h2>Repair café</h2>",
    "<h2>Bookbinding for beginners</h2>",
  ]);
  expect((await stopExample()).code).toBe(0);

  await startExample();
  expect(await takeSnapshot()).toEqual(before);
});
