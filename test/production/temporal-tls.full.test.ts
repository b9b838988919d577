import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { connect, createSecureServer } from "node:http2";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Connection } from "@temporalio/client";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Countersign } from "../../client/index.ts";
import { runCli } from "../support/cli.ts";
import { startDestination } from "../support/destination.ts";
import { startTestTemporal } from "../support/temporal.ts";
import { adminToken, buildUnreviewedConfiguration, startProcess } from "./support.ts";

const apiKey = "the-secret-api-key";
const temporaryDirectory = mkdtempSync(join(tmpdir(), "countersign-tls-"));
const rpcMethods = [];
let temporal;
let site;
let proxy;
let env;

function createCertificates() {
  const createCertificate = (name: string, flags: string) =>
    execFileSync(
      "openssl",
      `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.pem${flags}`.split(
        " ",
      ),
      { cwd: temporaryDirectory, stdio: "ignore" },
    );
  const leafFlags = " -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
  createCertificate("ca", "");
  createCertificate("server", `${leafFlags} -addext subjectAltName=DNS:temporal.test`);
  createCertificate("client", leafFlags);
}

/**
 * Simulates Temporal Cloud: terminates TLS, requires a client certificate and checks the API key.
 */
async function startProxy(address: string) {
  const readPemFile = (file: string) => readFileSync(join(temporaryDirectory, file));
  const upstream = connect(`http://${address}`).on("error", () => {});
  const tls = {
    key: readPemFile("server.key"),
    cert: readPemFile("server.pem"),
    ca: readPemFile("ca.pem"),
  };
  const server = createSecureServer({ ...tls, requestCert: true, rejectUnauthorized: true });
  server.on("stream", (stream, headers) => {
    stream.on("error", () => {});
    if (headers.authorization !== `Bearer ${apiKey}`) {
      const refusal = { "grpc-status": "16", "grpc-message": "Wrong key" };
      return stream.respond(
        { "content-type": "application/grpc", ...refusal },
        { endStream: true },
      );
    }
    rpcMethods.push(headers[":path"].split("/").at(-1));
    const upstreamRequest = upstream
      .request({ ...headers, ":scheme": "http" })
      .on("error", () => {});
    const trailers = {};
    upstreamRequest.on("trailers", (upstreamTrailers) => Object.assign(trailers, upstreamTrailers));
    upstreamRequest.on("response", (responseHeaders) => {
      if (stream.destroyed) return;
      const isTrailersOnly = "grpc-status" in responseHeaders;
      stream.respond(responseHeaders, {
        endStream: isTrailersOnly,
        waitForTrailers: !isTrailersOnly,
      });
      if (!isTrailersOnly)
        upstreamRequest.pipe(stream.on("wantTrailers", () => stream.sendTrailers(trailers)));
    });
    stream.on("close", () => upstreamRequest.destroy()).pipe(upstreamRequest);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    address: `127.0.0.1:${server.address().port}`,
    stop() {
      upstream.destroy();
      server.close();
    },
  };
}

beforeAll(async () => {
  createCertificates();
  [temporal, site] = await Promise.all([startTestTemporal(), startDestination()]);
  const directConnection = await Connection.connect({ address: temporal.address });
  const namespace = "approvals";
  const workflowExecutionRetentionPeriod = { seconds: 86_400 };
  await directConnection.workflowService.registerNamespace({
    namespace,
    workflowExecutionRetentionPeriod,
  });
  await directConnection.close();
  proxy = await startProxy(temporal.address);
  env = {
    DATABASE_URL: `sqlite:${join(temporaryDirectory, "ledger.db")}`,
    TEMPORAL_ADDRESS: proxy.address,
    TEMPORAL_NAMESPACE: namespace,
    TEMPORAL_API_KEY: apiKey,
    TEMPORAL_TLS_SERVER_NAME: "temporal.test",
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: join(temporaryDirectory, "ca.pem"),
    TEMPORAL_TLS_CLIENT_CERT_PATH: join(temporaryDirectory, "client.pem"),
    TEMPORAL_TLS_CLIENT_KEY_PATH: join(temporaryDirectory, "client.key"),
    COUNTERSIGN_LOG_LEVEL: "trace",
  };
});
afterAll(async () => {
  proxy.stop();
  await Promise.all([temporal.stop(), site.stop()]);
  rmSync(temporaryDirectory, { recursive: true });
});

test("TLS, the API key and the namespace reach the server's and the worker's connections", async () => {
  const recordKey = Buffer.alloc(32, 7).toString("base64");
  const [server, worker] = await Promise.all([
    startProcess("server", { ...env, COUNTERSIGN_RECORD_KEY: recordKey }),
    startProcess("worker", env),
  ]);
  const admin = new Countersign({ url: server.url, token: adminToken });
  await admin.admin.applyConfiguration(buildUnreviewedConfiguration(site.definition));
  await admin.admin.putPrincipal("bot", { kind: "agent", proposes: ["publish"] });
  const bot = new Countersign({ url: server.url, ...(await admin.admin.issueToken("bot")) });
  await bot.propose({ id: "far", operation: "publish", target: "far", payload: 1 });

  expect((await bot.wait("far")).execution.status).toBe("succeeded");
  expect(rpcMethods).toEqual(
    expect.arrayContaining(["SignalWithStartWorkflowExecution", "PollWorkflowTaskQueue"]),
  );
  expect((await bot.me()).temporal.namespace).toBe("approvals");
  const log = (await Promise.all([server.stop(), worker.stop()]))
    .map(({ stderr }) => stderr)
    .join();
  expect(log).not.toContain("Could not signal");
  for (const secret of [apiKey, recordKey, "PRIVATE KEY"]) expect(log).not.toContain(secret);
});

test.each(["server", "worker"])("a %s with the wrong API key does not start", async (command) => {
  const wrongKeyEnv = { ...env, TEMPORAL_API_KEY: "another-secret" };
  const { code, stderr } = await runCli([command, "--port", "0"], { env: wrongKeyEnv });
  expect(code).toBe(2);
  expect(stderr).toContain("Temporal refuses access to the namespace approvals: Wrong key.");
});

test("a certificate that is not trusted is named as the cause", async () => {
  const server = await startProcess("server", { ...env, TEMPORAL_TLS_SERVER_CA_CERT_PATH: "" });
  expect((await server.stop()).stderr).toMatch(/Temporal cannot be reached at [^\n]*certificate/);
});
