import type { Ledger } from "../../ledger/index.ts";
import { createMetrics } from "../../server/metrics.ts";
import { formatCode, formatSentence, formatTable, renderTemplate } from "./markdown.ts";

export function renderMetricsPage(): string {
  // Only a scrape reads the ledger.
  const { registry } = createMetrics({} as Ledger);
  const rows = registry.getMetricsAsArray().map((metric) => {
    // prom-client's declarations omit `labelNames`.
    const {
      name,
      type,
      help,
      labelNames = [],
    } = metric as typeof metric & { labelNames?: string[] };
    return [
      formatCode(name),
      String(type),
      labelNames.map(formatCode).join(", "),
      formatSentence(help),
    ];
  });
  return renderTemplate("metrics.md", {
    metrics: () => formatTable(["Metric", "Type", "Labels", "Description"], rows),
  });
}
