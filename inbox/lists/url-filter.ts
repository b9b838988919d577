import type { Review, ReviewFilter } from "../../client/index.ts";
import { decisionStyles, executionStyles } from "../components/badges.tsx";
import { navigateTo } from "../shell/router.tsx";

// The filter is stored in the URL, so that it can be shared and survives back navigation.

interface FilterDefinition {
  label: string;
  isRepeatable?: boolean;
  /** The valid values, with their labels. */
  choices?: Record<string, string>;
  pattern?: RegExp;
}

export const flagLabels: Record<Review["flags"][number], string> = {
  "self-approved": "Self-approved",
  escalated: "Escalated",
  delegated: "Delegated",
  overridden: "Overridden",
  relayed: "Relayed",
  settled: "Settled by an operator",
  unreviewed: "Unreviewed",
};

const datePattern = /^\d{4}-\d\d-\d\d$/;
const periodBoundPattern = /^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])(T.+)?$/;

function listChoices(styles: Record<string, [string, ...unknown[]]>): Record<string, string> {
  return Object.fromEntries(Object.entries(styles).map(([value, [label]]) => [value, label]));
}

export const filterDefinitions = new Map<string, FilterDefinition>([
  ["search", { label: "Search", pattern: /^.{1,200}$/s }],
  ["status", { label: "Decision", isRepeatable: true, choices: listChoices(decisionStyles) }],
  ["execution", { label: "Execution", isRepeatable: true, choices: listChoices(executionStyles) }],
  ["flag", { label: "Flag", isRepeatable: true, choices: flagLabels }],
  ["decidedBy", { label: "Decided by" }],
  ["since", { label: "From", pattern: periodBoundPattern }],
  ["until", { label: "To", pattern: periodBoundPattern }],
  ["operation", { label: "Operation", isRepeatable: true }],
  ["proposer", { label: "Proposer" }],
  ["context", { label: "Context" }],
  ["label", { label: "Label", isRepeatable: true, pattern: /^[^=]+=/ }],
]);

export interface UrlParameter {
  name: string;
  /** As written in the URL. */
  text: string;
  value: string;
  /** Why it is not applied. */
  problem?: string;
}

export function parseParameters(searchParams: URLSearchParams): UrlParameter[] {
  const parameters: UrlParameter[] = [];
  for (const [name, text] of splitParameters(searchParams)) {
    const value = filterDefinitions.get(name)?.choices ? text.toLowerCase() : text;
    const earlier = parameters.filter((other) => other.name === name && !other.problem);
    if (text !== "" && !parameters.some((other) => other.name === name && other.value === value))
      parameters.push({ name, text, value, problem: findProblem(name, value, earlier.length) });
  }
  return parameters;
}

/** One entry for each value. A filter that has choices may separate them with commas. */
function splitParameters(searchParams: URLSearchParams): [name: string, text: string][] {
  return [...searchParams].flatMap(([name, text]) =>
    (filterDefinitions.get(name)?.choices ? text.split(",") : [text]).map(
      (item): [string, string] => [name, item],
    ),
  );
}

function findProblem(name: string, value: string, earlierCount: number): string | undefined {
  const definition = filterDefinitions.get(name);
  if (!definition) return "there is no such filter";
  const { choices, pattern, isRepeatable } = definition;
  if ((choices && !Object.hasOwn(choices, value)) || pattern?.test(value) === false)
    return "that is not a valid value";
  return earlierCount > 0 && !isRepeatable ? "it takes only one value" : undefined;
}

export function buildReviewFilter(parameters: UrlParameter[]): ReviewFilter {
  const groups = Map.groupBy(
    parameters.filter(({ problem }) => !problem),
    ({ name }) => name,
  );
  const entries = Array.from(groups, ([name, group]) => {
    const values = group.map(resolveLocalDate);
    return [name, filterDefinitions.get(name)?.isRepeatable ? values : values[0]];
  });
  return Object.fromEntries(entries);
}

/** A date means that whole day in the browser's time zone. */
export function resolveLocalDate({ name, value }: Pick<UrlParameter, "name" | "value">): string {
  if ((name !== "since" && name !== "until") || !isDate(value)) return value;
  const time = new Date(`${value}T00:00`);
  // The server refuses a date that does not exist, which `Date` would move to the next month.
  if (time.getDate() !== Number(value.slice(8))) return value;
  if (name === "until") time.setDate(time.getDate() + 1);
  return time.toISOString();
}

export function isDate(text: string): boolean {
  return datePattern.test(text);
}

/** Replaces every value of `name`. An empty `value` removes the filter. */
export function setParameter(name: string, value: string): void {
  updateUrl((searchParams) => (value ? searchParams.set(name, value) : searchParams.delete(name)));
}

export function removeParameter({ name, text }: Pick<UrlParameter, "name" | "text">): void {
  updateUrl((searchParams) => {
    const entries = splitParameters(searchParams).filter(([other]) => other === name);
    searchParams.delete(name);
    for (const [, other] of entries) if (other !== text) searchParams.append(name, other);
  });
}

function updateUrl(update: (searchParams: URLSearchParams) => void): void {
  const url = new URL(location.href);
  update(url.searchParams);
  navigateTo(url.href, "replaceState");
}
