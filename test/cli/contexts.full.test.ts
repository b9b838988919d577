import { expect, onTestFinished, test } from "vitest";
import { runCli } from "../support/cli.ts";
import { startStack } from "../support/stack.ts";

test("context put keeps each digit of a 64-bit ID and of a version in nanoseconds", async () => {
  const stack = await startStack({ policies: {}, destinations: {}, operations: {} });
  onTestFinished(() => stack.stop());
  const env = {
    COUNTERSIGN_URL: stack.url,
    COUNTERSIGN_TOKEN: stack.environment.COUNTERSIGN_ADMIN_TOKEN,
  };
  const version = "1905249600000000001";
  const args = [
    "context",
    "put",
    "order:1",
    '{"id":9007199254740993}',
    "--source-version",
    version,
  ];
  expect(await runCli(args, { env })).toMatchObject({ code: 0, stderr: "" });
  expect(await stack.admin.getContext("order:1")).toMatchObject({
    facts: { id: "9007199254740993" },
    version,
  });
});
