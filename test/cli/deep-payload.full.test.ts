import { expect, test } from "vitest";
import { startNode } from "../support/cli.ts";

test("a payload 62 levels deep is formatted on a heap of 128 MB", async () => {
  const layoutUrl = new URL("../../cli/output/layout.ts", import.meta.url);
  const viewTextUrl = new URL("../../cli/output/view-text.ts", import.meta.url);
  const script = `
    import { formatRow } from "${layoutUrl}";
    import { formatUserJson } from "${viewTextUrl}";
    let payload = Array(100_000).fill(0);
    for (let depth = 1; depth < 62; depth += 1) payload = { a: payload, b: 0 };
    console.log(formatRow("payload", formatUserJson(payload)).length);`;

  const { code, stdout } = await startNode(["--max-old-space-size=128", "--eval", script]).ended;
  expect({ code, stdout }).toEqual({ code: 0, stdout: "100122\n" });
});
