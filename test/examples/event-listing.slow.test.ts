import { expect, test } from "vitest";
import { startNode } from "../support/cli.ts";

test("the demo runs every step, and ends with one listing at the site", async () => {
  const { code, stdout, stderr } = await startNode(["examples/event-listing/demo.ts"]).ended;
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(
    /No longer counts.*refused +stale.*0 listings.*P3.*unknown.*succeeded.*15:00.*1 listing, from 1 send/s,
  );
});
