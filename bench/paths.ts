import { execFile } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import type { Review } from "countersign";
import { signalDecision } from "countersign/signals";
import type { Locator, Page } from "playwright-core";
import { launchBrowser, signIn } from "../test/support/browser.ts";
import { cliPath } from "../test/support/cli.ts";
import { measureAdapter, startAdapters } from "./adapters.ts";
import { startCountersign } from "./countersign.ts";
import type { Harness } from "./harness.ts";
import { generatePayload } from "./implementation.ts";
import { measureWarmStarts } from "./startup.ts";
import {
  computeMedian,
  formatNumber,
  formatRatio,
  measureDurationMs,
  measureMediansMs,
  printTable,
} from "./statistics.ts";

const payloadSizesBytes = [1024, 700 * 1024];

type RunCommand = (...args: string[]) => Promise<unknown>;

/** Measures the remaining entry points, each with a small and a large payload. */
export async function runPathsSuite(
  harness: Harness,
  { samples: sampleCount = 9 }: { samples?: number },
): Promise<void> {
  const instance = await startCountersign(harness);
  const cwd = await mkdtemp(join(tmpdir(), "countersign-bench-"));
  harness.registerCleanup(() => rm(cwd, { recursive: true }));
  const env = {
    ...process.env,
    COUNTERSIGN_URL: instance.url,
    COUNTERSIGN_TOKEN: instance.adminToken,
  };
  const runNode: RunCommand = (...args) =>
    promisify(execFile)(process.execPath, args, { cwd, env, maxBuffer: 2 ** 26 });
  const runCli: RunCommand = (...args) => runNode(cliPath, ...args);

  const rows: string[][] = [];
  const measurePath = async (
    name: string,
    measureOnce: (review: Review) => Promise<number>,
  ): Promise<void> => {
    const row = [name];
    for (const sizeBytes of payloadSizesBytes) {
      const samples: number[] = [];
      for (let sample = 0; sample < sampleCount; sample += 1) {
        const id = randomUUID();
        const review = await instance.proposer.propose({
          id,
          operation: "tool",
          target: id,
          payload: generatePayload(sizeBytes),
        });
        await sleep(100);
        samples.push(await measureOnce(review));
      }
      row.push(formatNumber(computeMedian(samples)));
    }
    rows.push(row);
  };

  const { privateKey, publicKey } = generateKeyPairSync("ed25519");
  await instance.admin.admin.putKey("facts", "bench", publicKey.export({ format: "jwk" }));
  const signer = {
    temporal: harness.temporal,
    countersign: instance.facts,
    key: String(privateKey.export({ type: "pkcs8", format: "pem" })),
  };
  await measurePath("A signed signal, until read back", ({ id, digest }) =>
    measureDurationMs(() =>
      signalDecision(signer, id, { digest, role: "facts", verdict: "approve" }),
    ),
  );
  await measurePath("`countersign show`", ({ id }) => measureDurationMs(() => runCli("show", id)));
  await measurePath("`countersign export`, then `verify`", ({ id }) =>
    measureDurationMs(() =>
      runCli("export", id, "-o", `${id}.json`).then(() => runCli("verify", `${id}.json`)),
    ),
  );

  const browser = await launchBrowser();
  harness.registerCleanup(() => browser.close());
  const signedInPage = await signIn(browser, (await instance.admin.admin.signInLink("copy")).url);
  const storageState = await signedInPage.context().storageState();
  await signedInPage.close();
  const measurePageLoadMs = async (
    path: string,
    getLocator: (page: Page) => Locator,
  ): Promise<number> => {
    const page = await browser.newPage({ storageState });
    const durationMs = await measureDurationMs(() =>
      page.goto(instance.url + path).then(() => getLocator(page).waitFor()),
    );
    await page.close();
    return durationMs;
  };
  await measurePath("A review's page, with an empty cache", ({ id }) =>
    measurePageLoadMs(`/reviews/${id}`, (page) =>
      page.getByRole("button", { name: "Approve", exact: true }),
    ),
  );
  await measurePath("The inbox's first page, with an empty cache", ({ id }) =>
    measurePageLoadMs("/", (page) => page.locator(`a[href="/reviews/${id}"]`)),
  );
  await browser.close();

  for (const [name, adapter] of Object.entries(await startAdapters(harness, instance, cwd))) {
    const [toReviewRow, toResultRow] = [
      [`${name}: call to review`],
      [`${name}: approval to result`],
    ];
    for (const sizeBytes of payloadSizesBytes) {
      const samples = [];
      for (let sample = 0; sample < sampleCount; sample += 1) {
        const payload = generatePayload(sizeBytes);
        samples.push(await measureAdapter(instance, () => adapter(payload)));
      }
      toReviewRow.push(formatNumber(computeMedian(samples.map(({ toReviewMs }) => toReviewMs))));
      toResultRow.push(formatNumber(computeMedian(samples.map(({ toResultMs }) => toResultMs))));
    }
    rows.push(toReviewRow, toResultRow);
  }
  printTable(["", "1 KiB, ms", "700 KiB, ms"], rows);

  const [emptyNodeMs = 0, listMs = 0] = await measureMediansMs(
    20,
    () => runNode("-e", ""),
    () => runCli("list"),
  );
  const { temporal, ready, firstResponse, firstEffect } = await measureWarmStarts(
    harness,
    cwd,
    sampleCount,
  );
  const buildRow = (
    name: string,
    baselineMs: number,
    countersignMs: number,
    maxRatio: number,
  ): string[] => [
    name,
    formatNumber(baselineMs),
    formatNumber(countersignMs),
    formatRatio(countersignMs / baselineMs, "at most", maxRatio),
  ];
  printTable(
    ["", "Baseline, ms", "Countersign, ms", "Ratio"],
    [
      buildRow("`list` against an empty Node start", emptyNodeMs, listMs, 4),
      buildRow("`dev` says it is ready, against Temporal's own start", temporal, ready, 3),
      buildRow("It has answered a proposal made at once", temporal, firstResponse, 3),
      buildRow("It has carried that out", temporal, firstEffect, 3),
    ],
  );
}
