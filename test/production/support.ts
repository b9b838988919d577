import { onTestFinished } from "vitest";
import { startCli } from "../support/cli.ts";

export const adminToken = "the-secret-of-the-administrator";

/** Runs `countersign server` or `worker` on an ephemeral port until the test ends. */
export async function startProcess(command: "server" | "worker", env: Record<string, string>) {
  const cliProcess = startCli([command, "--port", "0"], {
    env: { COUNTERSIGN_ADMIN_TOKEN: adminToken, ...env },
  });
  onTestFinished(async () => {
    cliProcess.child.kill("SIGKILL");
    await cliProcess.ended;
  });
  const [, url] = await cliProcess.waitForOutput(/"url":"([^"]+)".*is ready/);
  return {
    ...cliProcess,
    url,
    getStatus: async (path: string) => (await fetch(url + path)).status,
    stop() {
      cliProcess.child.kill("SIGTERM");
      return cliProcess.ended;
    },
  };
}

/** One operation, `publish`, that needs no reviewer. */
export function buildUnreviewedConfiguration(destination) {
  return {
    policies: { unreviewed: { rule: "none" as const } },
    destinations: { site: { ...destination, timeout: "20s" } },
    operations: { publish: { policy: "unreviewed", destination: "site" } },
  };
}
