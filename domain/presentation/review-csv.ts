import { stringify } from "csv-stringify/sync";
import type { Review, ShownDecision } from "../api/review.ts";
import { listFormerDecisions } from "../review/decision-history.ts";
import { type LoggedDecision, listAttempts, type ReviewState } from "../review/state.ts";
import { getOwnValue } from "../values.ts";
import { getDecisionVerb, listStandingDecisions } from "./deciders.ts";
import { escapeHiddenCharacters } from "./hidden-characters.ts";
import { formatPrincipalName } from "./history.ts";
import { truncateText } from "./json.ts";
import type { Names } from "./people.ts";

export interface CsvSource {
  review: Review;
  /** The state that `review` shows. */
  state: ReviewState;
  names: Names;
  link: string;
}

/** Excel's limit is 32,767 characters. It moves the excess to a row of its own. */
const maxCellLength = 32_000;

/** The first header is not `ID`: Excel opens a file that starts with it as SYLK. */
const columns: Record<string, (source: CsvSource) => string | undefined> = {
  Review: ({ review }) => protectText(review.id),
  Title: ({ review }) => (review.erased ? "(erased)" : protectText(review.title)),
  Operation: ({ review }) => protectText(review.operation),
  Target: ({ review }) => (review.erased ? "(erased)" : protectText(review.target)),
  Labels: ({ review }) => joinItems(Object.entries(review.labels).map((pair) => pair.join("="))),
  "Proposed by": ({ review: { proposer, via }, names }) =>
    protectText(formatPrincipal(proposer, names) + formatRelation("via", via, names)),
  "Proposed at (UTC)": ({ review }) => formatTime(review.proposedAt),
  Status: ({ review }) => review.status,
  "Decided by": ({ review, names }) =>
    joinItems(listStandingDecisions(review).map((decision) => formatDecision(decision, names))),
  "Decided at (UTC)": ({ review }) => formatTime(listStandingDecisions(review).at(-1)?.decidedAt),
  "Decisions that no longer count": ({ review, state, names }) =>
    joinItems(
      listFormerDecisions(state, listStandingDecisions(review)).map((decision) =>
        formatFormerDecision(decision, state, names),
      ),
    ),
  "Follow-ups to an override": ({ review, names }) =>
    joinItems(
      (review.override?.followUps ?? []).map((decision) => formatDecision(decision, names)),
    ),
  Policy: ({ state }) => protectText(state.round.policy.name),
  // Release 0.1.0 recorded no route, and only it stored a round's reason as text.
  Route: ({ review, state }) =>
    typeof state.round.why === "string"
      ? "not recorded"
      : protectText(review.explanation.route?.summary),
  Flags: ({ review }) => joinItems(review.flags),
  Outcome: ({ review: { execution } }) =>
    execution.status === "none" ? "not run" : execution.status,
  "Started at (UTC)": ({ review }) => formatTime(review.execution.claimedAt),
  Link: ({ link }) => link,
};

/** Starts with the byte order mark, without which Excel does not read the file as UTF-8. */
export function formatCsvHeader(): string {
  return stringify([Object.keys(columns)], { bom: true, record_delimiter: "windows" });
}

export function formatCsvRows(sources: CsvSource[]): string {
  return stringify(
    sources.map((source) => Object.values(columns).map((getCell) => getCell(source))),
    // A spreadsheet in another locale splits at a semicolon, and any ends a row at a bare line feed.
    { record_delimiter: "windows", escape_formulas: true, quoted_match: /[;\t\r\n]/ },
  );
}

/** The form that spreadsheets read as a date. They read RFC 3339 as text. */
function formatTime(time: string | undefined): string | undefined {
  return time?.slice(0, 19).replace("T", " ");
}

function formatPrincipal(id: string, names: Names): string {
  return formatPrincipalName(id, getOwnValue(names, id));
}

function formatRelation(preposition: string, id: string | undefined, names: Names): string {
  return id ? ` ${preposition} ${formatPrincipal(id, names)}` : "";
}

function formatDecision(decision: ShownDecision, names: Names): string {
  const { principal, role, delegation, via, channel, decidedAt } = decision;
  const delegator = formatRelation("for", delegation?.delegator, names);
  const relay = formatRelation("via", via, names) || (channel ? " via Slack" : "");
  return `${formatPrincipal(principal, names)} ${getDecisionVerb(decision)} as ${role}${delegator}${relay} at ${formatTime(decidedAt)}`;
}

/** With the outcome of its round, since an action can have run before a later round opened. */
function formatFormerDecision(decision: LoggedDecision, state: ReviewState, names: Names): string {
  const { principal, round, decidedAt } = decision;
  const isEarlierRound = round < state.round.round;
  const attempt = isEarlierRound && listAttempts(state).findLast((other) => other.round === round);
  const outcome = attempt ? ` (outcome: ${attempt.status})` : "";
  return `${formatPrincipal(principal, names)} ${getDecisionVerb(decision)} round ${round} at ${formatTime(decidedAt)}${outcome}`;
}

function joinItems(items: string[]): string {
  return protectText(items.join("; "));
}

const monthPattern =
  /jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?/i;

/** Whether a spreadsheet would read `text` as a number, date, time, boolean or error value. */
function isConvertible(text: string): boolean {
  // Excel shows a longer integer in scientific notation, and keeps only 15 digits.
  if (/^(0|[1-9]\d{0,10})$/.test(text)) return false;
  const remainder = text.replace(monthPattern, "").replace(/(?<=\d)[et]|[ap]m\s*$/gi, "");
  return (
    /^\s*(true|false|#n\/a|#[a-z/0]+[!?])\s*$/i.test(text) ||
    (/\p{Nd}/u.test(remainder) && /^[\p{Nd}\s.,:/%()+\p{Sc}-]+$/u.test(remainder))
  );
}

/**
 * Inserts an apostrophe where a spreadsheet would not read users' text as text. `escape_formulas`
 * covers only a formula at the first character of a cell.
 */
function protectText(text = ""): string {
  const escapedText = truncateText(escapeHiddenCharacters(text), maxCellLength)
    // A bare carriage return would overwrite the line in a terminal.
    .replace(/\r(?!\n)/g, "⟦U+000D⟧")
    // A spreadsheet whose delimiter is the semicolon starts a cell here, in spite of the quotes.
    .replace(/[;\n][ \t"]*(?=[=+@-])/g, "$&'");
  const needsPrefix = /^('|\p{Zs}+[=+@-])/u.test(escapedText) || isConvertible(escapedText);
  return needsPrefix ? `'${escapedText}` : escapedText;
}
