export function computeMedian(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middleIndex = (sorted.length - 1) / 2;
  return (
    ((sorted[Math.floor(middleIndex)] as number) + (sorted[Math.ceil(middleIndex)] as number)) / 2
  );
}

export function formatNumber(value: number): string {
  return value >= 100 ? value.toFixed(0) : value >= 10 ? value.toFixed(1) : value.toFixed(2);
}

/** The median of the rounds, and their range. */
export function formatMedianAndRange(rounds: number[]): string {
  return `${formatNumber(computeMedian(rounds))} (${formatNumber(Math.min(...rounds))}–${formatNumber(Math.max(...rounds))})`;
}

export async function measureDurationMs(operation: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await operation();
  return performance.now() - startedAt;
}

/** Returns each operation's median duration. They are interleaved, so drift affects all equally. */
export async function measureMediansMs(
  sampleCount: number,
  ...operations: (() => Promise<unknown>)[]
): Promise<number[]> {
  const samples = operations.map((): number[] => []);
  for (let iteration = -Math.ceil(sampleCount / 5); iteration < sampleCount; iteration += 1) {
    for (const [index, operation] of operations.entries()) {
      const durationMs = await measureDurationMs(operation);
      if (iteration >= 0) samples[index]?.push(durationMs);
    }
  }
  return samples.map(computeMedian);
}

/** Runs `jobCount` jobs, `concurrency` at a time. */
export async function runConcurrently(
  concurrency: number,
  jobCount: number,
  runJob: (index: number) => Promise<unknown>,
): Promise<void> {
  let nextIndex = 0;
  const runWorker = async (): Promise<void> => {
    while (nextIndex < jobCount) await runJob(nextIndex++);
  };
  await Promise.all(Array.from({ length: concurrency }, runWorker));
}

export function printTable(header: string[], rows: string[][]): void {
  const widths = header.map((title, column) =>
    Math.max(title.length, ...rows.map((row) => row[column]?.length ?? 0)),
  );
  const formatRow = (cells: string[]): string =>
    `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`;
  console.log(
    [
      "",
      formatRow(header),
      formatRow(widths.map((width) => "-".repeat(width))),
      ...rows.map(formatRow),
    ].join("\n"),
  );
}

export type Bound = "at least" | "at most";

export function formatRatio(ratio: number, target: Bound, limit: number): string {
  const isMet = target === "at least" ? ratio >= limit : ratio <= limit;
  return `${formatNumber(ratio)}x (target: ${target} ${formatNumber(limit)}x, ${isMet ? "met" : "MISSED"})`;
}
