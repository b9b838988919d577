import { parse } from "csv-parse/sync";
import type { Countersign, ReviewFilter } from "../../client/index.ts";

export const parseCsv = (text: string | Buffer): Record<string, string>[] =>
  parse(text, { bom: true, columns: true, record_delimiter: "\r\n" });

export const readCsvText = async (client: Countersign, filter?: ReviewFilter) =>
  Buffer.concat(await Array.fromAsync(client.exportCsv(filter))).toString();

export const readCsvRows = async (client: Countersign, filter?: ReviewFilter) =>
  parseCsv(await readCsvText(client, filter));
