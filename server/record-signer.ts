import { randomBytes, randomUUID } from "node:crypto";
import { mkdir, open, readFile, rename, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { Problem } from "../domain/problem.ts";
import { Signer } from "../domain/verification/signer.ts";
import {
  eraseLegacyRecordSeed,
  readLegacyRecordSeed,
  readRecordPublicKey,
  setRecordPublicKey,
} from "../ledger/index.ts";
import type { Services } from "./services.ts";

/**
 * Returns a function that gets the signer of the ledger's public key. If this server lacks the
 * private key, the function rejects, and the rest of the API keeps working.
 */
export async function createSignerProvider(services: Services): Promise<() => Promise<Signer>> {
  const { ledger, recordKey, log } = services;
  let signer = recordKey ? new Signer(recordKey) : undefined;
  const getSigner = async (): Promise<Signer> => {
    const publicKey = await readRecordPublicKey(ledger);
    if (publicKey && publicKey !== signer?.publicKey && !recordKey)
      signer = await readKeyFile(services, publicKey);
    if (signer && signer.publicKey === publicKey) return signer;
    throw new Problem(
      "unavailable",
      publicKey
        ? `This server lacks the private key of ${publicKey}, which signs this ledger's records. Give every server the same COUNTERSIGN_RECORD_KEY: the content of that key's file, in the COUNTERSIGN_KEY_DIRECTORY of the server that has it, or a new value to rotate the key.`
        : "This server could not save a key to sign records with. Set COUNTERSIGN_RECORD_KEY, or set COUNTERSIGN_KEY_DIRECTORY to a writable directory, and restart it.",
    );
  };
  if (signer) await setRecordPublicKey(ledger, signer.publicKey, { replace: true });
  await moveOrCreateKey(services).catch((err) =>
    log.error({ err }, "Could not save the record key"),
  );
  await getSigner().catch((error: Error) => log.error(error.message));
  return getSigner;
}

async function moveOrCreateKey(services: Services): Promise<void> {
  const { ledger, recordKey, log } = services;
  const legacySeed = await readLegacyRecordSeed(ledger);
  if (!legacySeed && (await readRecordPublicKey(ledger))) return;
  const seed = legacySeed ?? randomBytes(32).toString("base64");
  const { publicKey } = new Signer(seed);
  if (seed !== recordKey) {
    const file = getKeyFilePath(services, publicKey);
    await writeFileDurably(file, `${seed}\n`);
    if (legacySeed)
      log.warn(
        { file },
        "The record key has moved from the ledger to this file. Keep a copy, and give it to other servers as COUNTERSIGN_RECORD_KEY",
      );
  }
  await setRecordPublicKey(ledger, publicKey);
  if (legacySeed) await eraseLegacyRecordSeed(ledger);
}

/** A file is named for its public key, so no key can overwrite another. */
function getKeyFilePath({ environment }: Services, publicKey: string): string {
  const stateDirectory = process.env.XDG_STATE_HOME || join(homedir(), ".local", "state");
  const directory = environment.COUNTERSIGN_KEY_DIRECTORY || join(stateDirectory, "countersign");
  return join(directory, `${publicKey.replace(":", "-")}.key`);
}

function readKeyFile(services: Services, publicKey: string): Promise<Signer | undefined> {
  return readFile(getKeyFilePath(services, publicKey), "utf8")
    .then((seed) => new Signer(seed.trim()))
    .catch(() => undefined);
}

async function writeFileDurably(file: string, content: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  const temporaryFile = `${file}.${randomUUID()}`;
  await writeFile(temporaryFile, content, { mode: 0o600, flush: true });
  await rename(temporaryFile, file);
  // Windows cannot flush a directory.
  if (process.platform === "win32") return;
  const directory = await open(dirname(file));
  await directory.sync().finally(() => directory.close());
}
