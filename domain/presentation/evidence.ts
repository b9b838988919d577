import type { Json } from "../values.ts";

const maxSummaryLength = 200;
/** Only this much of a text is scanned for markup. */
const maxScanLength = 16_384;

/** Summarizes the evidence of a send or a lookup in one line. The record keeps all of it. */
export function summarizeEvidence(evidence: Json | undefined): string | undefined {
  if (evidence === undefined || evidence === null) return undefined;
  const fields = typeof evidence === "object" && !Array.isArray(evidence) ? evidence : {};
  const { status, reason, error, body } = fields;
  const parts = [
    typeof status === "number" ? `HTTP ${status}` : undefined,
    reason ?? error,
    body,
  ].filter((part) => part !== undefined);
  const text = (parts.length > 0 ? parts : [evidence]).map(toPlainText).filter(Boolean).join(": ");
  return text.length > maxSummaryLength
    ? `${text.slice(0, maxSummaryLength).toWellFormed()}…`
    : text;
}

function toPlainText(value: Json): string {
  const text = (typeof value === "string" ? value : JSON.stringify(value)).slice(0, maxScanLength);
  const isHtml = /^\s*<(!doctype|html|head|body)/i.test(text);
  const visibleText = isHtml
    ? text.replace(/<(script|style)\b.*?(<\/\1>|$)|<[^<>]*>/gis, " ")
    : text;
  return visibleText.replace(/\s+/g, " ").trim();
}
