import type { KnownBlock, RichTextBlock, RichTextSection } from "@slack/web-api";
import type { Review, Seat } from "../../domain/api/review.ts";
import { inspectContent } from "../../domain/presentation/content-warnings.ts";
import { truncateText } from "../../domain/presentation/json.ts";
import { listPacketParts } from "../../domain/presentation/packet-parts.ts";
import { presentValue } from "../../domain/presentation/present-value.ts";
import { sanitizeLine } from "../../domain/presentation/quoting.ts";
import { formatViewLines } from "../../domain/presentation/view-lines.ts";
import type { Packet } from "../../domain/review/packet.ts";
import { buildDetailLines } from "../notifications/messages.ts";
import { buildButtons } from "./controls.ts";

// Users' text goes only into the `text` elements of rich text, in which Slack parses no markup.

export interface SlackContent {
  /** Shown only in notifications. Slack parses it, so it holds no text of users but IDs. */
  text: string;
  blocks: KnownBlock[];
}

/** Slack documents the block limit. It also refuses blocks that total about 13,000 characters. */
const limits = { blockCount: 50, jsonLength: 12_000 };
/** A part whose JSON is longer cannot fit, so it is not formatted. */
const maxPartJsonLength = 10 * limits.jsonLength;
const maxTableWidth = 70;
const maxLineLength = 300;

/** The keys of a packet that are rules. Every other part is shown, including any added later. */
const ruleKeys: (keyof Packet)[] = [
  "policy",
  "assignees",
  "excludedReviewers",
  "targetPattern",
  "exclusive",
  "preconditions",
];

function buildSection(text: string, isBold = false): RichTextSection {
  return { type: "rich_text_section", elements: [{ type: "text", text, style: { bold: isBold } }] };
}

export function buildParagraph(lines: string[], isBold = false): RichTextBlock {
  const text = lines.map((line) => truncateText(sanitizeLine(line), maxLineLength)).join("\n");
  return { type: "rich_text", elements: [buildSection(text, isBold)] };
}

function buildLink(url: string): RichTextBlock {
  const link = { type: "link", url, text: "Open in the inbox" } as const;
  return { type: "rich_text", elements: [{ type: "rich_text_section", elements: [link] }] };
}

/** A message without any of a review's content. */
export function buildLinkContent(text: string, url: string): SlackContent {
  return { text, blocks: [buildParagraph([text]), buildLink(url)] };
}

/** The title and status, for a reviewer who has nothing to decide now. */
export function buildStatusContent(review: Review, url: string): SlackContent {
  const { id, title, status, execution, explanation } = review;
  const text = `Review ${id}: ${execution.status === "none" ? status : execution.status}`;
  const lines = [...(title ? [`Title: ${title}`] : []), explanation.summary];
  return { text, blocks: [buildParagraph([text], true), buildParagraph(lines), buildLink(url)] };
}

/** The whole action and its facts, with buttons. Returns undefined if that exceeds `limits`. */
export function buildDecisionContent(
  review: Review,
  seats: Seat[],
  url: string,
): SlackContent | undefined {
  const packet = review.packet as Packet;
  const parts = [...listPacketParts(packet, review.display)].filter(
    ([, { key }]) =>
      !ruleKeys.some((ruleKey) => ruleKey === key) &&
      (key !== "attachments" || packet.action.attachments?.length),
  );
  if (parts.some(([, { value }]) => JSON.stringify(value).length > maxPartJsonLength))
    return undefined;
  const elements = parts.flatMap(([label, { value, formats }]): RichTextBlock["elements"] => {
    const text = formatViewLines(presentValue(value, formats), "", maxTableWidth).join("\n");
    return [
      buildSection(sanitizeLine(label), true),
      { type: "rich_text_preformatted", elements: [{ type: "text", text }] },
    ];
  });
  const { warnings, preconditions = [] } = review.explanation;
  const cautions = [
    ...warnings,
    ...preconditions.flatMap(({ why }) => (why ? `A precondition is not met: ${why}` : [])),
    inspectContent(packet).warning ?? [],
    seats.some(({ isLast }) => isLast) ? "Yours is the last approval that the action needs." : [],
  ].flat();
  const { text, blocks } = buildTurnHeader(review);
  blocks.push(
    { type: "rich_text", elements },
    ...(cautions.length > 0 ? [buildParagraph(cautions, true)] : []),
    buildLink(url),
    ...seats.map((seat) => buildButtons(review, seat, true)),
  );
  const fits =
    blocks.length <= limits.blockCount && JSON.stringify(blocks).length <= limits.jsonLength;
  return fits ? { text, blocks } : undefined;
}

/** In place of `buildDecisionContent`: a link, and no way to approve. */
export function buildTooLongContent(review: Review, [seat]: Seat[], url: string): SlackContent {
  const { text, blocks } = buildTurnHeader(review);
  const notice = "The action and its facts are too long to show here. Approve it in the inbox.";
  blocks.push(buildParagraph([notice], true), buildLink(url));
  if (seat?.verdicts.includes("reject")) blocks.push(buildButtons(review, seat, false));
  return { text, blocks };
}

function buildTurnHeader(review: Review): SlackContent {
  const { id, operation, title, proposer, via, explanation } = review;
  const text = `Your turn: ${operation} ${id}`;
  const lines = [
    ...(title ? [`Title: ${title}`] : []),
    `Proposed by ${proposer}${via ? `, through ${via}` : ""}.`,
    // The summary changes with others' decisions, and a message with buttons is not redrawn for those.
    ...buildDetailLines("turn", review, undefined).filter((line) => line !== explanation.summary),
  ];
  return { text, blocks: [buildParagraph([text], true), buildParagraph(lines)] };
}
