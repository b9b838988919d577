import type { HistoryResult } from "../../client/history.ts";
import type {
  Change,
  ConfigurationVersion,
  GrantVersion,
  HistoryPage,
  RoleTenure,
  Validity,
} from "../../domain/api/history.ts";
import {
  compareGrants,
  formatChangeAuthor,
  formatPrincipalName,
} from "../../domain/presentation/history.ts";
import type { Names } from "../../domain/presentation/people.ts";
import type { Json } from "../../domain/values.ts";
import { formatHeading, formatRow, formatTimestamp } from "./layout.ts";
import { formatJson, sanitizeLine } from "./terminal.ts";
import { formatUserJson } from "./view-text.ts";

function formatValidity({ start, end }: Validity, names: Names): string[] {
  const formatChange = (change: Change): string =>
    `${formatTimestamp(change.at)}, by ${sanitizeLine(formatChangeAuthor(change, names))}`;
  return [
    ...formatRow("from", formatChange(start)),
    ...formatRow("until", end ? formatChange(end) : "now"),
  ];
}

export function formatRoleHistory({ entries, names }: HistoryResult<RoleTenure>): string[] {
  if (entries.length === 0)
    return ["Nobody held it then. Where a policy assigns a role, each review names its assignees."];
  return entries
    .toSorted((a, b) => a.role.localeCompare(b.role))
    .flatMap((tenure) => [
      ...formatHeading(
        `${tenure.role} · ${sanitizeLine(formatPrincipalName(tenure.principal, tenure.name))}`,
      ),
      ...formatValidity(tenure, names),
    ])
    .slice(1);
}

export function formatGrantHistory({ entries, names }: HistoryResult<GrantVersion>): string[] {
  if (entries.length === 0) return ["No grants were in force then."];
  return entries
    .flatMap((entry) => [
      ...formatHeading(`${entry.principal} · version ${entry.version}`),
      ...formatValidity(entry, names),
      ...Object.entries(compareGrants(entry)).flatMap(([label, phrases]) =>
        formatRow(label, phrases.map(sanitizeLine)),
      ),
    ])
    .slice(1);
}

export function formatConfigurationHistory(
  { entries, names, next }: HistoryPage<ConfigurationVersion>,
  showsWhole: boolean,
): string[] {
  if (entries.length === 0) return ["No configuration was in force then."];
  const formatValue = (value: Json | undefined): string =>
    value === undefined ? "(not set)" : formatJson(value);
  const lines = entries.flatMap((entry) => [
    ...formatHeading(`version ${entry.version}`),
    ...formatValidity(entry, names),
    ...(showsWhole
      ? formatRow("content", formatUserJson(entry.configuration))
      : formatRow(
          "changes",
          entry.differences.map(
            ({ pointer, before, after }) =>
              `${sanitizeLine(pointer)}: ${formatValue(before)} → ${formatValue(after)}`,
          ),
        )),
  ]);
  return [...lines.slice(1), ...(next ? ["", `There are more: add --after ${next}`] : [])];
}
