import { isSafeNumber } from "lossless-json";
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Pair,
  parseDocument,
  type Scalar,
} from "yaml";
import { maxBodyBytes, type ValidationIssue } from "../domain/api/validation.ts";
import { Problem } from "../domain/problem.ts";
import { findSyntaxError } from "./yaml-syntax.ts";

export interface YamlFile {
  value: unknown;
  /** Creates a `Problem` that lists each issue as `file:line: dotted.key: cause`. */
  createError(issues: ValidationIssue[]): Problem;
}

type LocatedIssue = ValidationIssue & { offset: number };

/** In values plus characters. Larger than a request body, so it refuses nothing that could be sent. */
export const maxExpandedSize = 2 * maxBodyBytes;
const maxReportedIssues = 50;

/** Parses one YAML document as plain JSON data. Rejects ambiguous or lossy constructs. */
export function parseYamlFile(rawText: string, file: string): YamlFile {
  const text = rawText.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const lineCounter = new LineCounter();
  const document = parseDocument(text, {
    lineCounter,
    schema: "core",
    merge: true,
    stringKeys: true,
    resolveKnownTags: false,
    prettyErrors: false,
    // `findIssues` detects duplicate keys instead, because it can report their paths.
    uniqueKeys: false,
  });
  const getLineNumber = (offset: number): number => lineCounter.linePos(offset).line;
  const createError = (issues: LocatedIssue[]): Problem => {
    const lines = issues
      .toSorted((left, right) => left.offset - right.offset)
      .map(({ offset, path, message: cause }) =>
        [`${file}:${getLineNumber(offset)}`, formatPath(path), cause].filter(Boolean).join(": "),
      );
    const omittedCount = lines.splice(maxReportedIssues).length;
    return new Problem(
      "invalid",
      [...lines, ...(omittedCount ? [`and ${omittedCount} more`] : [])].join("\n"),
    );
  };

  const syntaxError = findSyntaxError(document, text);
  if (syntaxError) throw createError([{ ...syntaxError, path: [] }]);
  const issues = findIssues(document);
  if (issues.length > 0) throw createError(issues);
  return {
    value: document.toJS({ maxAliasCount: -1 }),
    createError: (schemaIssues) =>
      createError(
        schemaIssues.map((issue) => ({ ...issue, offset: findPathOffset(document, issue.path) })),
      ),
  };
}

function formatPath(path: PropertyKey[]): string {
  return path
    .map((key) => (/^[\w/:@*<-]+$/.test(String(key)) ? String(key) : JSON.stringify(key)))
    .join(".");
}

function findIssues(document: Document): LocatedIssue[] {
  const issues: LocatedIssue[] = [];
  /** The size that each anchor expands to; null while its node is being visited. */
  const anchorSizes = new Map<string, number | null>();
  let expandedSize = 0;
  let isTooLarge = false;

  const visitNode = (node: unknown, path: PropertyKey[]): void => {
    if (!isNode(node) || isTooLarge) return;
    const addIssue = (cause: string | undefined): void => {
      if (cause) issues.push({ offset: getStartOffset(node), path, message: cause });
    };
    const initialSize = expandedSize;
    expandedSize += 1 + (isScalar(node) ? String(node.value).length : 0);
    if (isAlias(node)) {
      const size = anchorSizes.get(node.source);
      if (size === undefined)
        addIssue(`*${node.source} names no earlier anchor; quote it if it is text`);
      if (size === null) addIssue(`*${node.source} is inside its own anchor`);
      expandedSize += size ?? 0;
      isTooLarge = expandedSize > maxExpandedSize;
      if (isTooLarge) addIssue("the aliases expand to more than 2 MiB");
      return;
    }
    if (node.anchor) anchorSizes.set(node.anchor, null);
    if (isScalar(node)) addIssue(findScalarIssue(node));
    if (isSeq(node))
      for (const [index, item] of node.items.entries()) visitNode(item, [...path, index]);
    if (isMap(node)) visitPairs(node.items, path);
    if (node.anchor) anchorSizes.set(node.anchor, expandedSize - initialSize);
  };

  const visitPairs = (pairs: Pair[], parent: PropertyKey[]): void => {
    const seenKeys = new Set<string>();
    for (const pair of pairs) {
      const name = getKeyName(pair);
      const path = [...parent, name];
      const addIssue = (cause: string): number =>
        issues.push({ offset: getStartOffset(pair.key), path, message: cause });
      const initialIssueCount = issues.length;
      visitNode(pair.key, path);
      visitNode(pair.value, path);
      if (
        name === "<<" &&
        issues.length === initialIssueCount &&
        !listMergeSources(pair, document).every(isMap)
      ) {
        addIssue("can merge only mappings");
      }
      if (name === "__proto__") addIssue("is a reserved name");
      if (seenKeys.has(name)) addIssue("is a duplicate key");
      seenKeys.add(name);
    }
  };

  visitNode(document.contents, []);
  return issues;
}

function findScalarIssue({ value, source = "" }: Scalar): string | undefined {
  if (typeof value === "string" && !value.isWellFormed()) return "holds a lone surrogate";
  if (typeof value !== "number") return undefined;
  const isLossless = /^0[xo]/.test(source)
    ? Number.isSafeInteger(value)
    : Number.isFinite(value) &&
      !/^[+-]?0\d/.test(source) &&
      isSafeNumber(source.replace(/^\+/, ""));
  return isLossless
    ? undefined
    : `is a number that does not round-trip (${source.slice(0, 40)}); quote it if it is text`;
}

/** Returns the source offset of `path`, following aliases and merges, or of its nearest existing ancestor. */
function findPathOffset(document: Document, path: PropertyKey[]): number {
  let node: unknown = document.contents;
  let offset = getStartOffset(node);
  for (const segment of path) {
    const parent = resolveAlias(node, document);
    const item = isSeq(parent) ? parent.items[Number(segment)] : undefined;
    const pair = item ? { key: item, value: item } : findPair(parent, String(segment), document);
    if (!pair) break;
    offset = getStartOffset(pair.key);
    node = pair.value;
  }
  return offset;
}

function findPair(map: unknown, name: string, document: Document): Pair | undefined {
  if (!isMap(map)) return undefined;
  return (
    map.items.find((pair) => getKeyName(pair) === name) ??
    map.items
      .filter((pair) => getKeyName(pair) === "<<")
      .flatMap((pair) => listMergeSources(pair, document))
      .map((merged) => findPair(merged, name, document))
      .find(Boolean)
  );
}

function listMergeSources(pair: Pair, document: Document): unknown[] {
  const value = resolveAlias(pair.value, document);
  return isSeq(value) ? value.items.map((item) => resolveAlias(item, document)) : [value];
}

function resolveAlias(node: unknown, document: Document): unknown {
  return isAlias(node) ? node.resolve(document) : node;
}

function getKeyName({ key }: Pair): string {
  return isScalar(key) ? String(key.value) : "";
}

function getStartOffset(node: unknown): number {
  return (isNode(node) && node.range?.[0]) || 0;
}
