import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createOperation, createTimeoutSignal, openTestDestination } from "./support.ts";

async function openModuleFromSource(source: string, fileName = "custom.ts") {
  const directory = await mkdtemp(join(tmpdir(), "countersign-module-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  const path = join(directory, fileName);
  await writeFile(path, source);
  const definition = {
    type: "module",
    path,
    options: { site: "east" },
    secrets: { key: "${KEY}" },
  };
  return openTestDestination(definition, { KEY: "hunter2" });
}

test.each(["custom.ts", "custom.mjs"])(
  "%s gets its options and secrets, and leaks none",
  async (fileName) => {
    const destination = await openModuleFromSource(
      `export default ({ options, secrets }) => new (class {
      #seen = [options.site, secrets.key.length, secrets.key];
      async send() { return { result: "applied", evidence: this.#seen }; }
    })();`,
      fileName,
    );
    expect(await destination.send(createOperation("E17"), createTimeoutSignal())).toEqual({
      result: "applied",
      evidence: ["east", 7, "[secret]"],
    });
    expect([destination.lookup, destination.fence]).toEqual([undefined, undefined]);
  },
);

test("an exception or invalid return value from a module is unknown", async () => {
  const destination =
    await openModuleFromSource(`export default ({ secrets }: { secrets: { key: string } }) => ({
    async send({ action }) {
      if (action.target === "throw") throw new Error("bad key " + secrets.key);
      return action.target === "bigint" ? { result: "applied", evidence: 1n } : action.payload;
    },
  });`);
  for (const returnValue of [
    null,
    true,
    "applied",
    { result: "absent" },
    { result: "succeeded" },
  ]) {
    expect(
      (await destination.send(createOperation("E17", returnValue), createTimeoutSignal())).result,
    ).toBe("unknown");
  }
  expect(await destination.send(createOperation("throw"), createTimeoutSignal())).toEqual({
    result: "unknown",
    evidence: { reason: "bad key [secret]" },
  });
  expect((await destination.send(createOperation("bigint"), createTimeoutSignal())).result).toBe(
    "applied",
  );
});

test.each([
  ["export const send = 1;", "default export"],
  ["export default () => ({});", "has no send function"],
  ["export default () => ({ send() {}, fence() {} });", "needs a lookup"],
  ["export default ({ secrets }) => { throw new Error('no ' + secrets.key); };", "no [secret]"],
])("a module that is not a destination does not open: %s", async (source, expectedMessage) => {
  await expect(openModuleFromSource(source)).rejects.toThrow(expectedMessage);
});

test.each([
  [5000, { result: "unsent", retryAfterMs: 5000 }],
  [Number.NaN, { result: "unsent" }],
])("a module's retryAfterMs of %s gives %j", async (retryAfterMs, expected) => {
  const destination = await openModuleFromSource(
    `export default () => ({ send: async () => ({ result: "unsent", retryAfterMs: ${retryAfterMs} }) });`,
  );
  expect(await destination.send(createOperation("E17"), createTimeoutSignal())).toEqual(expected);
});
