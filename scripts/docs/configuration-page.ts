import type { z } from "zod";
import { Settings } from "../../cli/settings.ts";
import { UncompiledConfiguration } from "../../domain/config/configuration.ts";
import { destinationTuningKeys } from "../../domain/policy/fingerprint.ts";
import { OidcVariables } from "../../server/sign-in/oidc-settings.ts";
import { toInputSchema } from "./editor-schema.ts";
import {
  formatCode,
  formatTable,
  readTemplate,
  renderTemplate,
  requireSentence,
} from "./markdown.ts";
import { formatDefault, formatType, type KeyRow, listKeyRows } from "./schema-rows.ts";

const templateName = "configuration.md";

/**
 * `{{keys PATH}}` is the table of the keys under PATH, and `{{omit PATH}}` leaves them out. A key
 * belongs to the directive with the longest path, so a new key needs no change to the template.
 */
export function renderConfigurationPage(): string {
  const sectionPaths = Array.from(
    readTemplate(templateName).matchAll(/\{\{(?:keys|omit) ?(.*?)\}\}/g),
    ([, path = ""]) => path,
  ).toSorted((left, right) => right.length - left.length);
  const sections = Map.groupBy(listKeyRows(toInputSchema(UncompiledConfiguration)), ({ path }) =>
    sectionPaths.find(
      (prefix) => !prefix || path.startsWith(`${prefix}.`) || path.startsWith(`${prefix}(`),
    ),
  );
  return renderTemplate(templateName, {
    keys: (path) => {
      const rows = sections.get(path);
      if (!rows) throw new Error(`The configuration has no key under ${path}.`);
      return formatKeyTable(path, rows);
    },
    tuningKeys: () => Array.from(destinationTuningKeys, formatCode).join(", "),
    omit: () => "",
    settings: () => formatVariableTable("", Settings),
    oidcSettings: () => formatVariableTable("COUNTERSIGN_OIDC_", OidcVariables),
  });
}

function formatKeyTable(sectionPath: string, rows: KeyRow[]): string {
  const cells = rows.map((row) => {
    const relativePath = row.path.slice(sectionPath.length);
    const [, variantTypes, key = ""] = /^(?:\((.*?)\))?\.?(.*)$/.exec(relativePath) ?? [];
    const types = row.types ?? (key === "type" ? undefined : variantTypes?.split(","));
    const scope = types ? `For ${types.map(formatCode).join(", ")}. ` : "";
    const description = requireSentence(`The key ${row.path}`, row.schema.description);
    return [formatCode(key), formatType(row.schema), formatDefault(row), scope + description];
  });
  return formatTable(["Key", "Type", "Default", "Description"], cells);
}

function formatVariableTable(prefix: string, schema: z.ZodObject): string {
  const rows = listKeyRows(toInputSchema(schema)).map((row) => {
    const values = row.schema.enum ? ` One of ${formatType(row.schema)}.` : "";
    const description = requireSentence(prefix + row.path, row.schema.description);
    return [formatCode(prefix + row.path), formatDefault(row), description + values];
  });
  return formatTable(["Variable", "Default", "Description"], rows);
}
