import { listUnfinishedReviews } from "../ledger/index.ts";
import { printLines, printResult, sanitizeLine } from "./output/terminal.ts";
import { openConfiguredLedger } from "./services.ts";

/** Lists unfinished reviews directly from `DATABASE_URL`, so it needs no server. */
export async function checkRestoredLedger({ halt = false, json = false }): Promise<void> {
  const ledger = await openConfiguredLedger(process.env);
  let reviewCount = 0;
  try {
    for await (const unfinishedReview of listUnfinishedReviews(ledger, halt)) {
      const { review, status, operationId, destination, target = "" } = unfinishedReview;
      reviewCount += 1;
      printResult({ json }, unfinishedReview, () => [
        `${review}: ${status}. Look for operation ${operationId} at ${destination}, on ${sanitizeLine(target)}.`,
      ]);
    }
  } finally {
    await ledger.close();
  }
  if (json) return;
  if (reviewCount > 0)
    printLines("A later round or retry had another operation ID, so look for the target too.");
  if (reviewCount === 0) printLines("No review was unfinished in this backup.");
  else if (halt) printLines("None of these will be resent without reconciliation.");
  else printLines("Any of these may have run after the backup.");
  printLines(
    halt
      ? "Claims and sends are allowed again."
      : "Nothing was changed: --halt stops the unfinished reviews, and allows claims and sends again.",
  );
}
