import { execFileSync } from "node:child_process";
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Global setup: tests run the built CLI, workflow bundle and inbox. */
export default function buildPackage() {
  execFileSync(process.execPath, ["scripts/build.ts"], {
    stdio: "inherit",
    env: { ...process.env, NODE_ENV: "production" },
  });
  // Keeps the record keys of test servers out of the home directory.
  const stateDirectory = mkdtempDisposableSync(join(tmpdir(), "countersign-state-"));
  process.env.XDG_STATE_HOME = stateDirectory.path;
  return () => stateDirectory.remove();
}
