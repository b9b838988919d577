import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parseJsonStream } from "../../cli/records/json-stream.ts";
import { StreamVerifier } from "../../domain/verification/stream-verifier.ts";
import { runCli } from "../support/cli.ts";
import { adminToken, setUpLedger } from "../support/ledger.ts";
import { forgerySigner, resignRecord } from "./support.ts";

const { configureAndPropose, proposeReview, clients, resources } = setUpLedger();
const injectionText = 'Fine"}\n   9  fay approved\u001b[2J\u202e\u2028{\\';
let cwd: string;
let env: Record<string, string>;
let id: string;
let key: string;
let streamLines: string[];
const runOnlineCli = (args: string[], input?: string) => runCli(args, { env, cwd, input });
/** Runs `verify` offline: no server URL is set. */
const runVerify = (input: string, ...flags: string[]) =>
  runCli(["verify", "-", ...flags], { input });

beforeAll(async () => {
  cwd = await mkdtemp(join(tmpdir(), "countersign-records-"));
  const url = await resources.server.listen({ host: "127.0.0.1", port: 0 });
  env = { COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: adminToken };
  const maxDepthPayload = JSON.parse(`${"[".repeat(63)}1e21${"]".repeat(63)}`);
  const review = await configureAndPropose({
    proposal: { payload: maxDepthPayload, title: injectionText },
  });
  await review.decide("fay", "approve", { reason: injectionText });
  await review.approve("cal");
  await review.runWorkflow();
  id = review.id;
  for (let index = 0; index < 41; index += 1) await proposeReview();
  const [printedKey, all] = await Promise.all([
    runOnlineCli(["record-key"]),
    runOnlineCli(["export", "--all"]),
  ]);
  key = printedKey.stdout.trim();
  streamLines = all.stdout.trimEnd().split("\n");
});
afterAll(() => rm(cwd, { recursive: true }));

/** Returns the verified review IDs, or the error. `text` is read in chunks, like a file. */
async function verifyStream(text: string) {
  async function* readChunks() {
    for (let start = 0; start < text.length; start += 997) yield text.slice(start, start + 997);
  }
  const reviewIds = [];
  try {
    for await (const { state } of new StreamVerifier(key).verify(parseJsonStream(readChunks())))
      reviewIds.push(state.id);
    return reviewIds;
  } catch ({ record, message }) {
    return `record ${record}: ${message}`;
  }
}

test("an exported record verifies, and reports whether its signer was pinned", async () => {
  expect(await runOnlineCli(["export", id, "-o", "record.json"])).toMatchObject({
    code: 0,
    stdout: "",
  });
  await writeFile(join(cwd, "key.txt"), `\ufeff${key}\r\n`);
  const [unpinned, pinned] = await Promise.all([
    runOnlineCli(["verify", "record.json"]),
    runOnlineCli(["verify", "record.json", "--key", "key.txt", "--json"]),
  ]);
  expect(unpinned).toMatchObject({ code: 0, stdout: expect.stringContaining(`${id}: intact.`) });
  expect(unpinned.stdout).toContain("The signer is not pinned");
  expect(JSON.parse(pinned.stdout)).toMatchObject({
    verified: true,
    pinned: true,
    signer: key,
    review: id,
    execution: "succeeded",
  });
});

test("a forgery fails with its location, and so does a signer other than the pinned one", async () => {
  const record = await clients.admin.record(id);
  const other = JSON.stringify(resignRecord(record));
  record.events[2].event.principal = "fred";
  const [altered, foreign] = await Promise.all([
    runVerify(JSON.stringify(record)),
    runVerify(other, "--key", key),
  ]);
  expect(altered.code).toBe(1);
  expect(altered.stdout).toContain(`NOT VERIFIED at review ${id}, event 3: Event was altered`);
  expect(foreign.code).toBe(1);
  expect(foreign.stdout).toContain(`signer is ${forgerySigner.publicKey}; expected ${key}`);
});

test("a reformatted record gives the same report, in which user text is escaped", async () => {
  const record = await clients.admin.record(id);
  const reformatted = `\ufeff\r\n${JSON.stringify(record, null, "\t").replaceAll("\n", "\r\n")}\r\n\r\n`;
  const [clean, other] = await Promise.all(
    [JSON.stringify(record), reformatted].map((text) => runVerify(text, "--report")),
  );
  expect(other).toEqual(clean);
  expect(clean.stdout).toMatch(
    /^ +3 .* fay approved round 1 as facts \(human\)\.\n +reason: "Fine/m,
  );
  expect(clean.stdout).toContain("The outcome became succeeded.");
  expect(clean.stdout).not.toMatch(/^ +9 {2}fay/m);
  expect(clean.stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e\u2028]/u);
});

test("a stream contains every review once, however it is indented", async () => {
  const ids = (await clients.admin.list({ limit: 200 })).reviews.map(({ id }) => id);
  expect(ids).toHaveLength(42);
  expect(await verifyStream(streamLines.join("\n"))).toEqual(ids);
  const indented = streamLines
    .map((line) => JSON.stringify(JSON.parse(line), null, 2))
    .join("\r\n");
  expect(await verifyStream(indented)).toEqual(ids);
});

test("a stream reports which filter it was exported with", async () => {
  const { stdout } = await runOnlineCli(["export", "--execution", "succeeded"]);
  expect((await runVerify(stdout)).stdout).toMatch(
    /the filter {"execution":\["succeeded"\]}.*\nVerified 1 record,/,
  );
});

// Lines 0, 21 and 42 are manifests.
test.each([
  [
    "is truncated after a page",
    (lines) => lines.slice(0, 21),
    /^record 21: The stream is truncated/,
  ],
  [
    "is truncated in a page",
    (lines) => lines.slice(0, 3),
    /^record 3: Record of review .* missing from the stream/,
  ],
  [
    "is truncated in a line",
    (lines) => [lines[0], lines[1].slice(0, 900)],
    /^record 1: .* cut off/,
  ],
  ["lacks a record", (lines) => lines.toSpliced(2, 1), /^record 2: .* differs from the manifest/],
  ["lacks a page", (lines) => lines.toSpliced(21, 21), /^record 21: A page is missing/],
  ["lacks its first page", (lines) => lines.slice(21), /^record 1: A page is missing/],
  ["lacks its manifest", (lines) => lines.slice(1), /^record 2: No manifest/],
  [
    "is reordered",
    (lines) => lines.toSpliced(1, 2, lines[2], lines[1]),
    /^record 1: .* differs from the manifest/,
  ],
  ["repeats a record", (lines) => [...lines, lines.at(-1)], /^record 43: No manifest/],
  [
    "has an altered manifest",
    (lines) => [lines[0].replace(/"next":"\d+"/, '"next":null')],
    /altered/,
  ],
  ["is empty", () => [], /is empty/],
  ["has a duplicate key", (lines) => [lines[1].replace("{", '{"review":"x",')], /duplicate key/],
])("a stream that %s fails", async (_, transform, expectedError) => {
  expect(await verifyStream(transform(streamLines).join("\n"))).toMatch(expectedError);
});

test("an export that fails leaves the existing file unchanged", async () => {
  await writeFile(join(cwd, "earlier.json"), "earlier");
  const { code } = await runOnlineCli(["export", "--status", "nonsense", "-o", "earlier.json"]);
  expect(code).toBe(2);
  expect(await readFile(join(cwd, "earlier.json"), "utf8")).toBe("earlier");
  expect((await readdir(cwd)).filter((name) => name.endsWith(".part"))).toEqual([]);
});
