import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Client, Connection } from "@temporalio/client";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { assertPortFree, findFreePort } from "../../cli/dev/ports.ts";
import { startTemporal } from "../../cli/dev/temporal-server.ts";
import { startTestTemporal } from "../support/temporal.ts";

let directory: string;
beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), "countersign C# é?%41-"));
});
afterEach(() => {
  rmSync(directory, { recursive: true, force: true });
});

/** Creates a client without retries, so that a server that is not quite ready fails the test. */
function createClient(address: string) {
  const connection = Connection.lazy({ address, interceptors: [] });
  onTestFinished(() => connection.close());
  return new Client({ connection });
}

test("the server answers its first request, and keeps a workflow through kill -9", async () => {
  const temporal = await startTestTemporal({ ui: true });
  onTestFinished(temporal.stop);
  const options = { workflowId: "kept", taskQueue: "nobody" };
  const started = await createClient(temporal.address).workflow.start("anything", options);
  expect(await (await fetch(temporal.uiUrl!)).text()).toContain("<html");

  process.kill(temporal.pid, "SIGKILL");
  expect(await temporal.exited).toBe("SIGKILL");
  await temporal.restart();

  expect(await createClient(temporal.address).workflow.getHandle("kept").describe()).toMatchObject({
    runId: started.firstExecutionRunId,
    status: { name: "RUNNING" },
  });
});

test("an incomplete database is recreated, another version's is kept, and the directory is locked", async () => {
  for (const version of ["1.29.0", "1.31.0"]) {
    mkdirSync(join(directory, `temporal-${version}`));
    writeFileSync(join(directory, `temporal-${version}`, "temporal.db"), "");
  }
  const log = vi.fn();
  const temporal = await startTemporal({ port: await findFreePort(), directory, log });
  try {
    expect(temporal.uiUrl).toBeUndefined();
    expect(log).toHaveBeenCalledWith(expect.stringContaining("histories stay in temporal-1.29.0"));
    expect(readdirSync(join(directory, "temporal-1.29.0"))).toEqual(["temporal.db"]);
    expect(existsSync(join(directory, "temporal-1.31.0", "temporal.db-wal"))).toBe(true);
    await expect(startTemporal({ port: await findFreePort(), directory })).rejects.toThrow(
      `Another Countersign is running on ${directory}.`,
    );
  } finally {
    await temporal.stop();
  }
  expect(() => process.kill(temporal.pid, 0)).toThrow("ESRCH");
});

test("the error for a server that exits at startup includes its stderr", async () => {
  mkdirSync(join(directory, "temporal-1.31.0"));
  writeFileSync(join(directory, "temporal-1.31.0", "complete"), "");
  writeFileSync(join(directory, "temporal-1.31.0", "temporal.db"), "damaged ".repeat(200));
  await expect(startTemporal({ port: await findFreePort(), directory })).rejects.toThrow(
    /stopped while starting \(exit code 1\).*not a database.*delete .*temporal-1\.31\.0/s,
  );
});

test("the error for a port in use names the port, its service and its flag", async () => {
  const otherServer = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void otherServer.close());
  await once(otherServer, "listening");
  const { port } = otherServer.address() as AddressInfo;
  await expect(startTemporal({ port, directory })).rejects.toThrow(
    `Port ${port}, for Temporal, is in use by another program. Choose another with --temporal-port.`,
  );
  await expect(
    startTemporal({ port: await findFreePort(), uiPort: port, directory }),
  ).rejects.toThrow(`Port ${port}, for Temporal UI, is in use`);
});

test.each([0, 65_536, 1.5, Number.NaN])("%s is not a port", async (port) => {
  await expect(assertPortFree(port, "the API", "--port")).rejects.toThrow("from 1 to 65535");
});

test("free ports are never returned twice", async () => {
  const ports = [];
  for (let count = 0; count < 400; count++) ports.push(await findFreePort());
  expect(new Set(ports).size).toBe(400);
});

test("the server survives SIGINT and SIGHUP, but not its parent's kill -9", async () => {
  const port = await findFreePort();
  const script = `
    import { startTemporal } from "${new URL("../../cli/dev/temporal-server.ts", import.meta.url)}";
    for (const signal of ["SIGINT", "SIGHUP"]) process.on(signal, () => console.log(signal));
    await startTemporal(${JSON.stringify({ port, directory })});
    console.log("ready");`;
  const parent = spawn(process.execPath, ["--input-type=module", "--eval", script], {
    detached: true,
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void parent.kill("SIGKILL"));
  const lines = createInterface(parent.stdout)[Symbol.asyncIterator]();
  expect((await lines.next()).value).toBe("ready");

  for (const signal of ["SIGINT", "SIGHUP"]) {
    // A terminal signals the whole process group.
    process.kill(-parent.pid!, signal);
    expect((await lines.next()).value).toBe(signal);
  }
  await createClient(`127.0.0.1:${port}`).workflow.start("anything", {
    workflowId: "after",
    taskQueue: "nobody",
  });

  parent.kill("SIGKILL");
  await expect.poll(() => assertPortFree(port, "Temporal", "").then(() => "free")).toBe("free");
});
