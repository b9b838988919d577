import { createReadStream } from "node:fs";
import { readFile } from "node:fs/promises";
import { Problem } from "../../domain/problem.ts";
import { RecordKey } from "../../domain/verification/record-format.ts";
import { StreamVerifier } from "../../domain/verification/stream-verifier.ts";
import { VerificationError } from "../../domain/verification/verification-error.ts";
import { exitCodes } from "../exit-codes.ts";
import { formatRecordHistory, formatRecordSummary } from "../output/record-text.ts";
import { formatJson, printLines, sanitizeLine } from "../output/terminal.ts";
import { parseJsonStream } from "./json-stream.ts";
import { summarizeVerification } from "./summary.ts";

export interface VerifyOptions {
  key?: string;
  report?: boolean;
  json?: boolean;
}

/** Prints a line for each record, then the overall result. Returns the exit code. */
export async function verifyFile(
  file: string,
  { key, report, json }: VerifyOptions,
): Promise<number> {
  const pinned = key !== undefined;
  const verifier = new StreamVerifier(pinned ? await readKey(key) : undefined);
  const printOutput = (value: object, ...lines: string[]): void =>
    json ? printLines(formatJson(value)) : printLines(...lines.map(sanitizeLine));
  const bufferedSummaries: object[] = [];
  try {
    for await (const verified of verifier.verify(parseJsonStream(streamText(file)))) {
      const summary = summarizeVerification(verified);
      const history = report ? formatRecordHistory(verified) : undefined;
      if (json && !verifier.manifest) bufferedSummaries.push({ ...summary, story: history });
      else
        printOutput(
          { ...summary, story: history },
          formatRecordSummary(summary),
          ...(history ? [...history, ""] : []),
        );
    }
  } catch (error) {
    if (!(error instanceof VerificationError)) throw error;
    const { record, review, event, message: cause } = error;
    const location = [
      (verifier.manifest || verifier.recordCount > 0) && `record ${record}`,
      review && `review ${review}`,
      event && `event ${event}`,
    ].filter(Boolean);
    printOutput(
      { verified: false, record, review, event, cause },
      `NOT VERIFIED${location.length > 0 ? ` at ${location.join(", ")}` : ""}: ${cause}`,
    );
    return exitCodes.error;
  }

  const { recordCount: records, signer, manifest } = verifier;
  const scope = manifest && { exportedBy: manifest.exportedBy, filter: manifest.filter };
  printOutput(
    { verified: true, records, signer, pinned, ...scope, ...bufferedSummaries[0] },
    ...(scope
      ? [
          `The stream is complete: all that ${scope.exportedBy} may see, with the filter ${JSON.stringify(scope.filter)}.`,
        ]
      : []),
    `Verified ${records} ${records === 1 ? "record" : "records"}, signed by ${signer}.`,
    pinned
      ? "That is the key you pinned."
      : "The signer is not pinned: anyone can sign a record with a key of their own. Pass --key with the key that `countersign record-key` prints.",
  );
  return exitCodes.ok;
}

async function readKey(key: string): Promise<string> {
  const text = key.startsWith("ed25519:") ? key : await readFile(key, "utf8").catch(() => "");
  const { data } = RecordKey.safeParse(text.trim());
  if (data) return data;
  throw new Problem(
    "invalid",
    "--key must be what `countersign record-key` prints (ed25519:…), or a file that holds it.",
  );
}

async function* streamText(file: string): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  try {
    for await (const bytes of file === "-" ? process.stdin : createReadStream(file))
      yield decoder.decode(bytes, { stream: true });
    yield decoder.decode();
  } catch (error) {
    const { syscall, code } = error as NodeJS.ErrnoException;
    throw syscall
      ? new Problem("invalid", `${file} cannot be read (${code}).`)
      : new VerificationError("The file is not UTF-8 text.");
  }
}
