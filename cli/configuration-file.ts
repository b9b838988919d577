import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { checkSchema, type ValidationIssue } from "../domain/api/validation.ts";
import { Configuration } from "../domain/config/configuration.ts";
import { type Environment, hasReference, resolveReferences } from "../domain/config/environment.ts";
import { resolveStoredUrl } from "../domain/config/url-secrets.ts";
import { Problem } from "../domain/problem.ts";
import { createReadError } from "./json-input.ts";
import { parseYamlFile } from "./yaml-file.ts";

interface ParseOptions {
  file: string;
  environment: Environment;
}

/** An address field that references environment variables. */
interface AddressTemplate {
  path: PropertyKey[];
  template: string;
  /** Set if a reference in `template` cannot be resolved. */
  resolutionError?: string;
}

const addressKeys = new Set(["url", "tokenUrl", "host", "port", "from"]);
/** These fields may contain credentials under any key, so their references stay unresolved. */
const unresolvedKeys = new Set(["options", "headers"]);

export async function loadConfiguration(
  path: string,
  environment: Environment,
): Promise<Configuration> {
  const text = await readFile(path)
    .then((bytes) => new TextDecoder("utf-8", { fatal: true }).decode(bytes))
    .catch((error: NodeJS.ErrnoException) => {
      const hint = error.code === "ENOENT" ? "; `countersign init` writes one" : "";
      throw new Problem("invalid", createReadError(path, error).message + hint);
    });
  return parseConfiguration(text, { file: path, environment });
}

export function parseConfiguration(text: string, options: ParseOptions): Configuration {
  const { value, createError } = parseYamlFile(text, options.file);
  if (value === null) {
    throw createError([
      { path: [], message: "the file is empty; it needs policies, destinations and operations" },
    ]);
  }
  const addresses: AddressTemplate[] = [];
  const result = checkSchema(
    Configuration,
    resolveAddresses(omitExtensions(value), [], options, addresses),
  );
  const resolutionIssues = addresses.flatMap(({ path, resolutionError }) =>
    resolutionError ? [{ path, message: resolutionError }] : [],
  );
  if (!result.issues && resolutionIssues.length === 0) return result.value;
  const schemaIssues = (result.issues ?? []).flatMap((issue) =>
    redactVariableValues(issue, addresses, options),
  );
  throw createError([...resolutionIssues, ...schemaIssues]);
}

/** Removes top-level `x-` keys, which only hold anchors. */
function omitExtensions(value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).filter(([key]) => !key.startsWith("x-")));
}

/** Returns a copy of `value`: a YAML alias can share a mapping with a path that must stay unresolved. */
function resolveAddresses(
  value: unknown,
  path: string[],
  options: ParseOptions,
  addresses: AddressTemplate[],
): unknown {
  const [section, , ...fieldPath] = path;
  const key = fieldPath.at(-1) ?? "";
  if (section !== undefined && section !== "destinations" && section !== "sources") return value;
  if (unresolvedKeys.has(key)) return value;
  if (typeof value === "string" && addressKeys.has(key)) {
    const isUrl = /url$/i.test(key);
    const queryStart = isUrl && value.includes("?") ? value.indexOf("?") : value.length;
    const address: AddressTemplate = { path, template: value.slice(0, queryStart) };
    if (!hasReference(address.template)) return value;
    addresses.push(address);
    try {
      const resolveAddress = isUrl ? resolveStoredUrl : resolveReferences;
      const resolved = resolveAddress(address.template, options.environment);
      return key === "port" && /^\d+$/.test(resolved)
        ? Number(resolved)
        : resolved + value.slice(queryStart);
    } catch (error) {
      address.resolutionError = (error as Problem).message;
      return value;
    }
  }
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  const copy = Object.fromEntries(
    Object.entries(value).map(([name, child]) => [
      name,
      resolveAddresses(child, [...path, name], options, addresses),
    ]),
  );
  const isModule = section === "destinations" && path.length === 2 && copy.type === "module";
  if (isModule && typeof copy.path === "string" && copy.path) {
    copy.path = resolve(dirname(options.file), copy.path);
  }
  return copy;
}

/** Replaces variable values in `issue.cause` with their `${NAME}` references, so no value is printed. */
function redactVariableValues(
  issue: ValidationIssue,
  addresses: AddressTemplate[],
  { environment }: ParseOptions,
): ValidationIssue[] {
  const address = addresses.find(({ path }) => isDeepStrictEqual(path, issue.path));
  if (!address) return [issue];
  if (address.resolutionError) return [];
  const references = address.template.match(/\$\{\w+\}/g)?.filter(hasReference) ?? [];
  let { message: cause } = issue;
  for (const reference of references) {
    const value = resolveReferences(reference, environment);
    cause = cause
      .replace(/\{[^{}]*\}/, (placeholder) =>
        value.includes(placeholder) ? "that placeholder" : placeholder,
      )
      .replaceAll(value, () => reference);
  }
  return [{ ...issue, message: `${cause} (with the value of ${references.join(" and ")})` }];
}
