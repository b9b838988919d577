import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { ensureInstalled } from "./support/programs.ts";

const secretNames = [
  "POSTGRES_PASSWORD",
  "COUNTERSIGN_DB_PASSWORD",
  "TEMPORAL_DB_PASSWORD",
  "COUNTERSIGN_ADMIN_TOKEN",
];

async function runComposeConfig(names: string[]) {
  const prefix = await ensureInstalled("docker-compose", "docker-compose", "docker-compose");
  const env = Object.fromEntries(names.map((name) => [name, "a-secret"]));
  const options = ["--env-file", "/dev/null", "config", "--services"];
  return promisify(execFile)(`${prefix}/bin/docker-compose`, options, { env });
}

test("docker-compose config accepts the file", async () => {
  expect((await runComposeConfig(secretNames)).stdout.split("\n")).toEqual(
    expect.arrayContaining(["server", "worker", "temporal"]),
  );
});

test.each(secretNames)(
  "docker-compose config rejects the file without %s, which has no default",
  async (name) => {
    await expect(runComposeConfig(secretNames.filter((other) => other !== name))).rejects.toThrow(
      name,
    );
  },
);
