import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Connection } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { findSigner } from "countersign/signals";
import { startCountersign } from "./countersign.ts";
import {
  buildFeatureConfiguration,
  type FeatureFixture,
  type MeasureStep,
  runFeatureSteps,
} from "./feature-steps.ts";
import type { Harness } from "./harness.ts";
import { payloadShapes } from "./payload-shapes.ts";
import { measureCommand, measureRequest } from "./sizes.ts";
import { computeMedian, formatNumber, printTable } from "./statistics.ts";

const sizesBytes = [70_000, 700_000];

/** Measures each feature on payloads of five shapes: the CPU time of the server and of its client. */
export async function runFeaturesSuite(
  harness: Harness,
  { samples = 3 }: { samples?: number },
): Promise<void> {
  let cliCpuMs = 0;
  const fixture = await startFixture(harness, (cpuMs) => {
    cliCpuMs += cpuMs;
  });
  const measureSteps = async (generateData: () => unknown): Promise<Map<string, string>> => {
    const samplesByStep = new Map<string, number[]>();
    const measureStep: MeasureStep = async (name, step) => {
      const [clientUsage, cliBeforeMs] = [process.cpuUsage(), cliCpuMs];
      let result!: ReturnType<typeof step>;
      const { cpuMs } = await measureRequest(fixture.process, () => (result = step()));
      const { user, system } = process.cpuUsage(clientUsage);
      const totalMs = cpuMs + (user + system) / 1000 + cliCpuMs - cliBeforeMs;
      samplesByStep.getOrInsert(name, []).push(totalMs);
      return result;
    };
    for (let sample = 0; sample < samples; sample += 1)
      await runFeatureSteps(fixture, generateData() as never, measureStep);
    return new Map(
      samplesByStep.entries().map(([name, values]) => [name, formatNumber(computeMedian(values))]),
    );
  };

  // The first column is measured twice, to warm up.
  await measureSteps(() => "x".repeat(1000));
  const columns = [[await measureSteps(() => "x".repeat(1000))]];
  for (const [name, generateData] of Object.entries(payloadShapes)) {
    console.error(name);
    columns.push(
      await Array.fromAsync(sizesBytes, (size) => measureSteps(() => generateData(size))),
    );
  }
  printTable(
    ["CPU, ms: 70 → 700 KB", "1 KB", ...Object.keys(payloadShapes)],
    [...(columns[0]?.[0]?.keys() ?? [])].map((name) => [
      name,
      ...columns.map((column) => column.map((medians) => medians.get(name)).join(" → ")),
    ]),
  );
}

async function startFixture(
  harness: Harness,
  onCliExit: (cpuMs: number) => void,
): Promise<FeatureFixture> {
  const instance = await startCountersign(harness);
  const { admin } = instance.admin;
  const configuration = buildFeatureConfiguration(await startJobService(harness));
  await admin.applyConfiguration(configuration as never);
  const until = new Date(Date.now() + 86_400_000).toISOString();
  await instance.copy.putDelegation("away", { delegator: "copy", delegate: "facts", until });
  const { privateKey, publicKey } = generateKeyPairSync("ed25519");
  await admin.putKey("copy", "bench", publicKey.export({ format: "jwk" }));
  const key = String(privateKey.export({ type: "pkcs8", format: "pem" }));
  const directory = await mkdtemp(join(tmpdir(), "countersign-bench-"));
  harness.registerCleanup(() => rm(directory, { recursive: true }));
  const tokens = new Map<string, string>();
  for (const id of ["proposer", "facts", "copy"])
    tokens.set(id, (await admin.issueToken(id)).token);
  return {
    ...instance,
    signer: { ...(await findSigner(instance.copy, key)), temporal: harness.temporal },
    callNexus: await startNexusCaller(harness),
    payloadPath: join(directory, "proposal.json"),
    async runCli(principal, ...args) {
      const adminToken = tokens.get(principal) as string;
      onCliExit((await measureCommand({ ...instance, adminToken }, ...args)).cpuMs);
    },
  };
}

/** Accepts each request as a job, which has succeeded by its first poll. Returns the URL. */
async function startJobService(harness: Harness): Promise<string> {
  const server = createServer((request, response) =>
    request.resume().on("end", () => {
      response.writeHead(request.method === "POST" ? 202 : 200, { location: "/job" });
      response.end(request.method === "POST" ? "{}" : '{"status":"succeeded"}');
    }),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  harness.registerCleanup(async () => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

async function startNexusCaller(harness: Harness): Promise<FeatureFixture["callNexus"]> {
  const taskQueue = "shop";
  const target = { worker: { namespace: "default", taskQueue: "countersign-nexus-bench" } };
  const { operatorService } = harness.temporal.connection as Connection;
  await operatorService.createNexusEndpoint({ spec: { name: "bench", target } });
  Runtime.install({ logger: new DefaultLogger("ERROR") });
  const connection = await NativeConnection.connect({ address: harness.temporalAddress });
  const workflowsUrl = new URL("../test/workflows/nexus-workflows.ts", import.meta.url);
  const workflowsPath = fileURLToPath(workflowsUrl);
  const worker = await Worker.create({ connection, taskQueue, workflowsPath });
  const stopped = worker.run().then(() => connection.close());
  harness.registerCleanup(() => Promise.all([worker.shutdown(), stopped]));
  return (proposal) =>
    harness.temporal.workflow.execute("callReviewOperation", {
      workflowId: randomUUID(),
      taskQueue,
      args: ["bench", proposal],
    });
}
