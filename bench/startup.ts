import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Countersign } from "countersign";
import { findFreePort } from "../cli/dev/ports.ts";
import { startCli } from "../test/support/cli.ts";
import { startTestTemporal } from "../test/support/temporal.ts";
import type { Harness } from "./harness.ts";
import { computeMedian, measureDurationMs } from "./statistics.ts";

type StartupMetric = "temporal" | "ready" | "firstResponse" | "firstEffect";

/**
 * Times the startup of Temporal's dev server and `countersign dev`, both with Temporal UI and
 * existing data.
 */
export async function measureWarmStarts(
  harness: Harness,
  cwd: string,
  sampleCount: number,
): Promise<Record<StartupMetric, number>> {
  const configuration = {
    policies: { unreviewed: { rule: "none" } },
    destinations: { site: { type: "http", url: `${harness.destinationUrl}/{target}` } },
    operations: { publish: { policy: "unreviewed", destination: "site" } },
  };
  await writeFile(join(cwd, "countersign.yaml"), JSON.stringify(configuration));
  const server = await startTestTemporal({ ui: true });
  const adminToken = randomUUID();
  const samples: Record<StartupMetric, number>[] = [];
  let token: string | undefined;

  for (let iteration = 0; iteration <= sampleCount; iteration += 1) {
    await server.kill();
    const temporal = await measureDurationMs(() => server.restart());
    // Temporal uses CPU for a while after startup, which must not slow `countersign dev`.
    await server.kill();

    const [id, port] = [randomUUID(), await findFreePort()];
    const url = `http://127.0.0.1:${port}`;
    const effect = harness.waitForEffect(id);
    const ports = ["--port", `${port}`, "--temporal-port", `${await findFreePort()}`];
    const env = { COUNTERSIGN_ADMIN_TOKEN: adminToken };
    const startedAt = performance.now();
    const dev = startCli(["dev", "--json", ...ports], { cwd, env });
    await dev.waitForOutput(/signInLink/);
    const ready = performance.now() - startedAt;

    token ??= await createProposerToken(new Countersign({ url, token: adminToken }));
    const proposer = new Countersign({ url, token });
    await proposer.propose({ id, operation: "publish", target: id, payload: {} });
    const firstResponse = performance.now() - startedAt;
    const firstEffect = (await effect) - startedAt;
    if (iteration > 0) samples.push({ temporal, ready, firstResponse, firstEffect });
    await proposer.wait(id);
    dev.child.kill();
    await dev.ended;
  }
  await server.stop();
  const getMedian = (metric: StartupMetric): number =>
    computeMedian(samples.map((sample) => sample[metric]));
  return {
    temporal: getMedian("temporal"),
    ready: getMedian("ready"),
    firstResponse: getMedian("firstResponse"),
    firstEffect: getMedian("firstEffect"),
  };
}

async function createProposerToken({ admin }: Countersign): Promise<string> {
  await admin.putPrincipal("proposer", { kind: "service", proposes: ["*"] });
  return (await admin.issueToken("proposer")).token;
}
