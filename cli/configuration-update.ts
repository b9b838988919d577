import type { ApplyResult } from "../domain/api/queries.ts";
import type { Configuration } from "../domain/config/configuration.ts";
import { createClient } from "./api-client.ts";
import {
  formatJson,
  type OutputOptions,
  printLines,
  printResult,
  promptConfirmation,
  sanitizeLine,
} from "./output/terminal.ts";

interface ConfigurationBackend {
  /** Completes "the configuration …" in messages. */
  location: string;
  preview(): Promise<ApplyResult>;
  apply(options: { dropEvents: boolean }): Promise<Partial<ApplyResult>>;
  close?(): Promise<void>;
}

function formatChanges({ differences, warnings }: ApplyResult): string[] {
  const formatDifference = ({
    pointer,
    before,
    after,
  }: ApplyResult["differences"][number]): string => {
    const location = sanitizeLine(pointer);
    if (before === undefined) return `+ ${location}: ${formatJson(after)}`;
    if (after === undefined) return `- ${location}: ${formatJson(before)}`;
    return `~ ${location}: ${formatJson(before)} → ${formatJson(after)}`;
  };
  return [
    ...differences.map(formatDifference),
    ...warnings.map((warning) => `Warning: ${sanitizeLine(warning)}`),
  ];
}

/**
 * Prints the differences and effects of `configuration`, and applies it. Reopening rounds, dropping
 * events or revoking principals requires `--yes` or confirmation.
 */
export async function updateConfiguration(
  configuration: Configuration,
  options: OutputOptions & { dryRun?: boolean; yes?: boolean },
): Promise<void> {
  const backend = process.env.DATABASE_URL
    ? await openLedgerBackend(configuration)
    : createApiBackend(configuration);
  try {
    const preview = await backend.preview();
    const { changed, reopens, dropsEvents, revokes, version } = preview;
    const lossMessage = dropsEvents > 0 ? ` It drops unsent events (up to ${dropsEvents}).` : "";
    const revocationMessage = revokes ? ` It revokes ${revokes.join(", ")}.` : "";
    const impactMessage = `This changes the configuration ${backend.location}, and reopens ${reopens} open ${reopens === 1 ? "round" : "rounds"}.${lossMessage}${revocationMessage}`;
    if (!changed || options.dryRun) {
      return printResult(options, preview, () => [
        ...formatChanges(preview),
        changed
          ? `${impactMessage} Nothing was applied.`
          : `This is already the configuration ${backend.location}, as version ${version}.`,
      ]);
    }
    const needsConfirmation = (reopens > 0 || dropsEvents > 0 || revokes) && !options.yes;
    if (!options.json) printLines(formatChanges(preview), needsConfirmation ? [] : impactMessage);
    if (needsConfirmation)
      await promptConfirmation(
        `${impactMessage} Apply it?`,
        `${impactMessage} Add --yes to apply it.`,
      );
    const result = await backend.apply({ dropEvents: options.yes || dropsEvents > 0 });
    printResult(options, { ...preview, ...result }, (applied) => [
      `Version ${applied.version} is current.`,
    ]);
  } finally {
    await backend.close?.();
  }
}

function createApiBackend(configuration: Configuration): ConfigurationBackend {
  const { admin, transport } = createClient();
  return {
    location: `at ${transport.url}`,
    preview: () => admin.applyConfiguration(configuration, { dryRun: true }),
    apply: (options) => admin.applyConfiguration(configuration, options),
  };
}

async function openLedgerBackend(configuration: Configuration): Promise<ConfigurationBackend> {
  const { openConfiguredLedger } = await import("./services.ts");
  const { applyConfiguration, previewConfiguration } = await import("../ledger/index.ts");
  const ledger = await openConfiguredLedger(process.env);
  return {
    location: "in DATABASE_URL",
    preview: () => previewConfiguration(ledger, configuration),
    apply: (options) => applyConfiguration(ledger, undefined, configuration, options),
    close: ledger.close,
  };
}
