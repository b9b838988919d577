import { pipeline } from "node:stream/promises";
import type { FastifyReply } from "fastify";
import { z } from "zod";
import { CsvFilter } from "../../domain/api/csv.ts";
import { incompleteCsvRow } from "../../domain/presentation/incomplete-csv.ts";
import { formatCsvHeader, formatCsvRows } from "../../domain/presentation/review-csv.ts";
import { readExportPage } from "../../ledger/index.ts";
import type { Api } from "../api.ts";
import { authenticateRequest } from "../authentication.ts";
import type { Services } from "../services.ts";

const pageSize = 100;

export function addReviewCsvRoute(api: Api): void {
  api.addRoute({
    method: "GET",
    path: "/v1/reviews.csv",
    summary: "Export the reviews visible to the caller, one row each, newest first",
    query: CsvFilter,
    reply: z.string().meta({ contentMediaType: "text/csv" }),
    async handle({ query, response }) {
      const pages = generatePages(api.services, response, query);
      // Read before the headers are sent, so that an early failure is an ordinary problem response.
      const { value: firstPage } = await pages.next();
      await sendCsv(response, formatCsvHeader() + firstPage, pages);
      return "";
    },
  });
}

/** Authenticates each page, so that a revocation also applies to an export in progress. */
async function* generatePages(
  services: Services,
  { request }: FastifyReply,
  { limit = Infinity, ...filter }: CsvFilter,
): AsyncGenerator<string> {
  const origin = services.publicUrl ?? `${request.protocol}://${request.host}`;
  let { after } = filter;
  let remainingCount = limit;
  do {
    const viewer = await authenticateRequest(services, request);
    const pageFilter = { ...filter, after, limit: Math.min(pageSize, remainingCount) };
    const { rows, next } = await readExportPage(services.ledger, viewer, pageFilter);
    yield formatCsvRows(
      rows.map((row) => ({
        ...row,
        link: `${origin}/reviews/${encodeURIComponent(row.review.id)}`,
      })),
    );
    remainingCount -= rows.length;
    after = next ?? undefined;
  } while (after && remainingCount > 0);
}

/** On a failure, the body ends with `incompleteCsvRow` and without HTTP's terminating chunk. */
async function sendCsv(
  response: FastifyReply,
  firstChunk: string,
  chunks: AsyncIterable<string>,
): Promise<void> {
  const { raw, log } = response.hijack();
  raw.writeHead(200, {
    "content-type": "text/csv; charset=utf-8; header=present",
    "content-disposition": 'attachment; filename="reviews.csv"',
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
  });
  raw.write(firstChunk);
  try {
    await pipeline(chunks, raw, { end: false });
    raw.end();
  } catch (error) {
    if (raw.destroyed) return;
    log.error({ err: error }, "CSV export failed");
    raw.write(incompleteCsvRow, () => raw.destroy());
  }
}
