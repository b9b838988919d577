import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import {
  existsSync,
  mkdtempDisposableSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Signer } from "../../domain/verification/signer.ts";
import { openLedger } from "../../ledger/index.ts";
import { createServer } from "../../server/server.ts";
import { adminToken, setUpLedger } from "../support/ledger.ts";

const { resources, getServices } = setUpLedger();
const createSeed = () => randomBytes(32).toString("base64");

/** Opens a new ledger. With `legacySeed`, it holds that private key as release 0.1.0 stored it. */
async function createDeployment(legacySeed?: string) {
  const url = await resources.databases.create();
  const ledger = await openLedger(url);
  const directory = mkdtempDisposableSync(join(tmpdir(), "countersign-keys-"));
  onTestFinished(() => ledger.close().then(directory.remove));
  if (legacySeed) {
    const head = { subject: "record-key", value: JSON.stringify(legacySeed) };
    await ledger.db.insertInto("heads").values(head).execute();
  }
  return {
    directory: directory.path,
    /** Starts a server whose key directory is `name`. Returns a function that requests a path. */
    async startServer(name: string, recordKey?: string) {
      const environment = { COUNTERSIGN_KEY_DIRECTORY: join(directory.path, name) };
      const server = await createServer({ ...getServices(), ledger, environment, recordKey });
      onTestFinished(() => server.close());
      const headers = { authorization: `Bearer ${adminToken}` };
      return async (url = "/v1/record-key") => (await server.inject({ url, headers })).json();
    },
    readKeyFile(name: string) {
      const file = join(directory.path, name, readdirSync(join(directory.path, name))[0]);
      expect(statSync(file).mode & 0o777).toBe(0o600);
      return readFileSync(file, "utf8").trim();
    },
    isInBackup(text: string) {
      if (ledger.engine === "postgres") return execFileSync("pg_dump", [url]).includes(text);
      const files = ["", "-wal"].map((suffix) => url.replace("sqlite:", "") + suffix);
      return files.some((file) => existsSync(file) && readFileSync(file).includes(text));
    },
  };
}

test("a new key is in a private file and not in a backup, and outlives a restart", async () => {
  const { startServer, readKeyFile, isInBackup } = await createDeployment();
  const { key } = await (await startServer("first"))();
  const seed = readKeyFile("first");
  expect(new Signer(seed).publicKey).toBe(key);
  expect(isInBackup(seed)).toBe(false);
  expect(await (await startServer("first"))()).toEqual({ key });
});

test.for([undefined, createSeed()])(
  "an upgrade moves the ledger's key to a file (case %#)",
  async (recordKey) => {
    const legacySeed = createSeed();
    const { startServer, readKeyFile, isInBackup } = await createDeployment(legacySeed);
    expect(isInBackup(legacySeed)).toBe(true);
    const sendGet = await startServer("first", recordKey);
    expect(await sendGet()).toEqual({ key: new Signer(recordKey ?? legacySeed).publicKey });
    expect(readKeyFile("first")).toBe(legacySeed);
    expect(isInBackup(legacySeed)).toBe(false);
  },
);

test("a key that cannot be saved stays in the ledger", async () => {
  const legacySeed = createSeed();
  const { startServer, directory } = await createDeployment(legacySeed);
  writeFileSync(join(directory, "regular-file"), "");
  const sendGet = await startServer("regular-file");
  expect((await sendGet()).detail).toContain("COUNTERSIGN_KEY_DIRECTORY to a writable directory");
  expect(await (await startServer("first"))()).toEqual({ key: new Signer(legacySeed).publicKey });
});

test("servers sign with one key, or say what to set", async () => {
  const { startServer, readKeyFile } = await createDeployment();
  const refusal = { status: 503, detail: expect.stringContaining("COUNTERSIGN_RECORD_KEY") };
  const first = await startServer("first");
  const second = await startServer("second");
  expect(await second("/v1/records")).toMatchObject(refusal);
  expect(await second("/readyz")).toEqual({ status: "ok" });

  const configured = await startServer("second", readKeyFile("first"));
  expect(await configured()).toEqual(await first());

  const newSeed = createSeed();
  expect(await (await startServer("third", newSeed))()).toEqual({
    key: new Signer(newSeed).publicKey,
  });
  for (const sendGet of [first, configured]) expect(await sendGet()).toMatchObject(refusal);
});
