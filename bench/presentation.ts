import type { Json } from "countersign";
import type { Page } from "playwright-core";
import { compareValues } from "../domain/presentation/compare-values.ts";
import { diffLines } from "../domain/presentation/line-diff.ts";
import { presentValue } from "../domain/presentation/present-value.ts";
import { diffWords } from "../domain/presentation/word-diff.ts";
import { launchBrowser, signIn } from "../test/support/browser.ts";
import { createManifest, createPayments, createSql } from "../test/support/sample-payloads.ts";
import { startCountersign } from "./countersign.ts";
import type { Harness } from "./harness.ts";
import { formatNumber, measureDurationMs, measureMediansMs, printTable } from "./statistics.ts";

/** Returns two versions of a payload of `scale` times 100 KB. */
type Workload = (scale: number) => [before: Json, after: Json];

const workloads: Record<string, Workload> = {
  "Payments, sorted again, 1% changed": (scale) => {
    const rows = createPayments(scale * 1030);
    const edited = rows.map((row, index) => (index % 100 === 0 ? { ...row, amount: index } : row));
    return [rows, edited.sort((a, b) => a.amount - b.amount)];
  },
  "SQL, respaced, one `WHERE` dropped": (scale) => {
    const sql = createSql(scale * 1300);
    return [sql, sql.replace("\n  WHERE id = 4057", "").replaceAll("\n  ", "\n ")];
  },
  "Manifests, every image changed": (scale) => {
    const createManifests = (image: string): Json =>
      Array.from({ length: scale * 145 }, (_, index) => ({
        ...createManifest(image),
        metadata: { name: `web-${index}` },
      })) as unknown as Json;
    return [createManifests("web:1"), createManifests("web:2")];
  },
  "Prose, all rewritten": (scale) => {
    const createProse = (step: number): string =>
      Array.from({ length: scale * 17_000 }, (_, index) => `w${(index * step) % 9973}`).join(" ");
    return [createProse(7), createProse(11)];
  },
};

const scrolledFrameCount = 240;
const pixelsPerFrame = 100;

/** Measures the presentation module at 100 KB and 1 MB, and a browser on the review page at 1 MB. */
export async function runPresentationSuite(harness: Harness): Promise<void> {
  const moduleRows = await Array.fromAsync(Object.entries(workloads), async ([name, workload]) => {
    const operations = [workload(1), workload(10)].flatMap(([before, after]) => [
      async () => presentValue(after),
      async () => compareCompletely(before, after),
    ]);
    const [presentSmall, compareSmall, presentLarge, compareLarge] = (
      await measureMediansMs(5, ...operations)
    ).map(formatNumber);
    return [name, `${presentSmall} → ${presentLarge}`, `${compareSmall} → ${compareLarge}`];
  });
  printTable(["100 KB → 1 MB", "Present, ms", "Compare, ms"], moduleRows);

  const { admin, proposer } = await startCountersign(harness, { worker: false });
  await using browser = await launchBrowser();
  const { url } = await admin.admin.signInLink("facts");
  const page = await signIn(browser, url, { baseURL: url, viewport: { width: 1280, height: 800 } });
  const browserRows = await Array.fromAsync(
    Object.entries(workloads),
    async ([name, workload], index) => {
      const [before, after] = workload(10);
      const id = `large-${index}`;
      const { digest } = await proposer.propose({
        id,
        operation: "tool",
        target: id,
        payload: before,
      });
      const measureLoadMs = (selector: string): Promise<number> =>
        measureDurationMs(async () => {
          await page.goto(`/reviews/${id}`);
          await page.locator(selector).first().waitFor();
        });
      const openMs = await measureLoadMs(".content");
      const frameTimes = (await measureScrollFrames(page)).sort((a, b) => a - b);
      await page.goto("/all");
      await proposer.revise(id, { digest, payload: after });
      const compareMs = await measureLoadMs(".change");
      const percentiles = [0.5, 0.95, 1].map(
        (rank) => frameTimes[Math.ceil(rank * frameTimes.length) - 1] as number,
      );
      return [
        name,
        formatNumber(openMs),
        formatNumber(compareMs),
        percentiles.map(formatNumber).join(" / "),
      ];
    },
  );
  printTable(
    [
      "1 MB in Chromium",
      "Open, ms",
      "Open with changes, ms",
      "Scroll frame, ms: median / 95% / worst",
    ],
    browserRows,
  );
}

/** Includes the word and line diffs, which a view computes when it draws a difference. */
function compareCompletely(before: Json, after: Json): void {
  for (const difference of compareValues(before, after)) {
    if (difference.kind === "text") diffWords(difference.before, difference.after);
    if (difference.kind === "code" || difference.kind === "sql")
      diffLines(difference.before, difference.after, difference.kind === "sql");
  }
}

/** Scrolls from the middle of the page, through content that is not drawn yet. */
function measureScrollFrames(page: Page): Promise<number[]> {
  return page.evaluate(
    async ({ frameCount, distance }) => {
      const waitForFrame = (): Promise<number> => new Promise(requestAnimationFrame);
      scrollTo(0, document.body.scrollHeight / 2);
      const frameTimes: number[] = [];
      let previousTime = await waitForFrame();
      while (frameTimes.length < frameCount) {
        scrollBy(0, distance);
        const time = await waitForFrame();
        frameTimes.push(time - previousTime);
        previousTime = time;
      }
      return frameTimes;
    },
    { frameCount: scrolledFrameCount, distance: pixelsPerFrame },
  );
}
