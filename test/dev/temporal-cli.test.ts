import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { findTemporalCli } from "../../cli/dev/temporal-cli.ts";

let homeDirectory: string;
beforeEach(() => {
  homeDirectory = mkdtempSync(join(tmpdir(), "countersign-cli-"));
});
afterEach(() => rmSync(homeDirectory, { recursive: true }));

function writeExecutable(name: string, script: string) {
  const path = join(homeDirectory, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return path;
}

const writeFakeTemporal = (name: string, cliVersion: string, serverVersion: string) =>
  writeExecutable(
    name,
    `echo "temporal version ${cliVersion} (Server ${serverVersion}, UI 2.49.1)"`,
  );

const buildEnvironment = (...directories: string[]) => ({
  XDG_CACHE_HOME: join(homeDirectory, "cache"),
  PATH: directories.map((directory) => join(homeDirectory, directory)).join(delimiter),
});

test("COUNTERSIGN_TEMPORAL_CLI takes precedence, regardless of its version", async () => {
  writeFakeTemporal("bin/temporal", "1.7.0", "1.31.0");
  const path = writeFakeTemporal("my tools/newer", "1.9.0", "1.33.1");
  expect(
    await findTemporalCli({ ...buildEnvironment("bin"), COUNTERSIGN_TEMPORAL_CLI: path }),
  ).toEqual({
    path,
    serverVersion: "1.33.1",
  });
});

test("a COUNTERSIGN_TEMPORAL_CLI that is not the Temporal CLI is an error, with no fallback", async () => {
  writeFakeTemporal("bin/temporal", "1.7.0", "1.31.0");
  for (const path of [join(homeDirectory, "absent"), writeExecutable("other", "echo other 1.0")]) {
    await expect(
      findTemporalCli({ ...buildEnvironment("bin"), COUNTERSIGN_TEMPORAL_CLI: path }),
    ).rejects.toThrow(`COUNTERSIGN_TEMPORAL_CLI is ${path}, which does not run`);
  }
});

test("on PATH only the pinned server version matches, also in a build without a CLI version", async () => {
  writeFakeTemporal("old/temporal", "1.4.1", "1.28.0");
  const path = writeFakeTemporal("conda/temporal", "0.0.0-DEV", "1.31.0");
  expect((await findTemporalCli(buildEnvironment("old", "conda"))).path).toBe(path);
});

test("two concurrent installations leave one file in the cache, which the next call reuses", async () => {
  writeExecutable("bin/micromamba", 'mkdir -p "$5/bin" && echo > "$5/bin/temporal"');
  const results = await Promise.all([1, 2].map(() => findTemporalCli(buildEnvironment("bin"))));
  const path = join(homeDirectory, "cache", "countersign", "temporal-v1.7.0");
  expect(results.map((cli) => cli.path)).toEqual([path, path]);
  expect(readdirSync(dirname(path))).toEqual(["temporal-v1.7.0"]);
  expect((await findTemporalCli(buildEnvironment())).path).toBe(path);
});

test("when every installer fails, the error says why and what to do", async () => {
  writeFileSync(join(homeDirectory, "cache"), "a file in the way");
  await expect(findTemporalCli(buildEnvironment())).rejects.toThrow(
    /1\.7\.0 could not be installed.*ENOTDIR.*set COUNTERSIGN_TEMPORAL_CLI/s,
  );
});
