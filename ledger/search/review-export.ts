import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import type { ReviewFilter } from "../../domain/api/queries.ts";
import type { CsvSource } from "../../domain/presentation/review-csv.ts";
import type { Principal } from "../../domain/principal.ts";
import type { Ledger } from "../ledger.ts";
import { attachNames } from "../principals/names.ts";
import { listReviews } from "./review-list.ts";

export type ExportRow = Omit<CsvSource, "link">;

/** A page of `listReviews`, with each review's state and the names of everyone who decided it. */
export async function readExportPage(
  ledger: Ledger,
  viewer: Principal,
  filter: ReviewFilter,
): Promise<{ rows: ExportRow[]; next: string | null }> {
  const matches: Omit<ExportRow, "names">[] = [];
  const { next } = await listReviews(
    ledger,
    viewer,
    { ...filter, brief: true },
    {
      async onReview(review, state) {
        matches.push({ review, state });
        // SQLite's queries never yield by themselves, so a page would delay other requests.
        await yieldToEventLoop();
      },
    },
  );
  const mentions = matches.map(({ state: { proposer, via, round, decisionLog } }) => ({
    proposer,
    via,
    decisions: round.decisions,
    decisionLog,
  }));
  const [{ names = {} } = {}] = await attachNames(ledger, [mentions]);
  return { rows: matches.map((match) => ({ ...match, names })), next };
}
