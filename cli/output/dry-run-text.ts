import type { DryRunResult } from "../dry-run.ts";
import {
  formatAssignment,
  formatEditRules,
  formatMissingSeats,
  formatPolicy,
  formatPreconditions,
} from "./decision-text.ts";
import { formatRow } from "./layout.ts";
import { sanitizeLine } from "./terminal.ts";

export function formatDryRun(result: DryRunResult): string[] {
  return [
    "Dry run. Nothing was proposed, read or sent.",
    ...formatRow("route", result.route && sanitizeLine(result.route.summary)),
    ...formatRow("policy", formatPolicy(result.policy)),
    ...formatAssignment(result),
    ...formatEditRules(result.policy, result.choices),
    ...formatRow("destination", result.destination),
    ...formatRow("depends on", result.contexts.map(sanitizeLine)),
    ...result.decisions.flatMap(({ person, role, verdict, payload, notCounted }) =>
      notCounted
        ? formatRow("not counted", [`${verdict} by ${person} as ${role}`, sanitizeLine(notCounted)])
        : formatRow(
            verdict,
            `${person} as ${role}${payload === undefined ? "" : ", with an edit"}`,
          ),
    ),
    ...formatRow("decision", result.status),
    ...formatRow("stage", result.stage && `${result.stage.number} of ${result.stage.of}`),
    ...formatMissingSeats(result.missing),
    ...formatPreconditions(result.preconditions),
    ...formatRow("summary", sanitizeLine(result.summary)),
    ...formatRow("warning", result.warnings.map(sanitizeLine)),
  ];
}
