import type { Countersign, Entry, Review, RoundView } from "../../client/index.ts";
import { formatReason } from "../../domain/presentation/reasons.ts";
import { fetchTimelineEvents } from "../timeline.ts";
import { formatDecision } from "./decision-text.ts";
import { formatHeading, formatRow, formatTimestamp, formatUserText } from "./layout.ts";
import { formatPacket } from "./packet-text.ts";
import { abbreviateDigest, formatReview } from "./review-text.ts";
import { applyStyle, commandName, formatJson, sanitizeLine } from "./terminal.ts";

/** Fetches the timeline and the previous round's packet, and formats `review` with them. */
export async function renderReview(client: Countersign, review: Review): Promise<string[]> {
  const [events, previousRound] = await Promise.all([
    fetchTimelineEvents(client, review.id),
    review.round > 1 ? client.round(review.id, review.round - 1) : undefined,
  ]);
  return formatReview(review, events, previousRound?.packet);
}

export async function renderReviewDetails(client: Countersign, review: Review): Promise<string[]> {
  const { id, digest, you } = review;
  const seat = you.seats.find(({ isTurn }) => isTurn);
  const roleFlag = seat && you.seats.length > 1 ? ` --role ${seat.role}` : "";
  return [
    ...(await renderReview(client, review)),
    "",
    digest,
    client.link(id),
    ...(seat
      ? [`Your turn: ${commandName} approve ${id} --digest ${abbreviateDigest(digest)}${roleFlag}`]
      : []),
    ...(you.followUpRoles ?? []).map(
      (role) =>
        `Your follow-up: ${commandName} approve (or reject) ${id} --digest ${abbreviateDigest(digest)} --role ${role}`,
    ),
  ];
}

export async function renderRoundDetails(
  client: Countersign,
  id: string,
  view: RoundView,
): Promise<string[]> {
  const [review, events] = await Promise.all([client.get(id), fetchTimelineEvents(client, id)]);
  const decisions = events.flatMap(({ event, content }) => {
    if (!("digest" in event) || event.digest !== view.digest) return [];
    const { reason } = (content ?? {}) as { reason?: string };
    if (event.type === "overridden")
      return formatRow("override", [
        `${event.principal} as ${event.role}`,
        ...formatUserText(reason),
      ]);
    if (event.type === "followed-up")
      return formatRow("follow-up", [event.verdict, ...formatDecision({ ...event, reason })]);
    if (event.type !== "decided") return [];
    const notCountedLines = event.notCounted
      ? [`Not counted. ${sanitizeLine(formatReason(event.notCounted))}`]
      : [];
    return formatRow(event.verdict, [...formatDecision({ ...event, reason }), ...notCountedLines]);
  });
  return [
    applyStyle(
      "bold",
      `${id} · round ${view.round} of ${review.round} · digest ${abbreviateDigest(view.digest)}`,
    ),
    ...formatRow(
      "opened",
      `${formatTimestamp(view.openedAt)}: ${sanitizeLine(view.openedBecause)}`,
    ),
    ...formatPacket(view.packet, review.display),
    ...(decisions.length > 0 ? [...formatHeading("Decisions on this round"), ...decisions] : []),
    "",
    view.digest,
  ];
}

const hiddenEventFields = new Set(["content", "grants", "routingFingerprint", "knownDuplicate"]);

export function formatEvent({ at, chain, event }: Entry): string {
  const { type, ...fields } = event;
  const reasons = {
    why: "why" in event ? formatReason(event.why) : undefined,
    notCounted:
      "notCounted" in event && event.notCounted ? formatReason(event.notCounted) : undefined,
  };
  const details = Object.entries({ ...fields, ...reasons })
    .filter(
      ([name, value]) =>
        value !== undefined && typeof value !== "object" && !hiddenEventFields.has(name),
    )
    .map(
      ([name, value]) =>
        `${name}=${name === "digest" ? abbreviateDigest(String(value)) : formatJson(value)}`,
    );
  return `${at}  ${sanitizeLine(chain)}  ${applyStyle("bold", type)}  ${details.join(" ")}`.trimEnd();
}
