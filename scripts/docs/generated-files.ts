import { renderApiPage } from "./api-page.ts";
import { renderCliPage } from "./cli-page.ts";
import { renderConfigurationPage } from "./configuration-page.ts";
import { buildEditorSchema } from "./editor-schema.ts";
import { renderLimitsPage } from "./limits-page.ts";
import { renderMetricsPage } from "./metrics-page.ts";

/** The generator of each file, by its path from the repository's root. */
export const generators: Record<string, () => string | Promise<string>> = {
  "countersign.schema.json": () => `${JSON.stringify(buildEditorSchema(), null, 2)}\n`,
  "docs/api.md": renderApiPage,
  "docs/cli.md": renderCliPage,
  "docs/configuration.md": renderConfigurationPage,
  "docs/limits.md": renderLimitsPage,
  "docs/metrics.md": renderMetricsPage,
};
