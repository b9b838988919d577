import type { Json, Packet, Verdict } from "../../client/index.ts";
import { comparePackets } from "../../domain/presentation/packet-parts.ts";
import { formatReason } from "../../domain/presentation/reasons.ts";
import { formatRoute, listRouteWarnings } from "../../domain/presentation/routes.ts";
import type {
  Actor,
  EventOfType,
  RecordedDecision,
  ReviewEvent,
} from "../../domain/review/events.ts";
import { hasResultContent, readRouting } from "../../domain/review/events.ts";
import { readAssignment } from "../../domain/review/packet.ts";
import type { Evidence } from "../../domain/verification/evidence.ts";
import type { VerifiedRecord } from "../../domain/verification/record.ts";
import { getDecisionContent } from "../../domain/verification/signed-decisions.ts";
import type { RecordSummary } from "../records/summary.ts";
import { formatDifference, type LabeledLines } from "./difference-text.ts";
import { formatUserJson } from "./view-text.ts";

export function formatRecordSummary({
  review,
  result,
  status,
  execution,
  events,
  exportedAt,
}: RecordSummary): string {
  const executionText = execution === "none" ? "not run" : `execution ${execution}`;
  return `${review}: ${result}. ${events} events; ${status}, ${executionText}, as of ${exportedAt}.`;
}

/** Formats each event as a sentence. User content is quoted or behind a gutter, so it cannot spoof a line. */
export function formatRecordHistory({ evidence, state }: VerifiedRecord): string[] {
  let previousPacket: Packet | null = null;
  return evidence.record.events.flatMap(({ seq, at, event: recordedEvent }) => {
    const event = recordedEvent as ReviewEvent;
    const rows = Object.entries(getEventDetails(event, evidence, state.proposer))
      .filter(([, value]) => value !== undefined)
      .map(([name, value]): LabeledLines => [name, formatDetailValue(name, value)]);
    const packet =
      event.type === "round-opened" && evidence.getPacket(state.proposer, event.outline);
    const changes = previousPacket && packet ? comparePackets(previousPacket, packet) : [];
    if (packet !== false) previousPacket = packet;
    const details = [...rows, ...changes.flatMap(formatDifference)].flatMap(formatDetail);
    return [`${String(seq).padStart(4)}  ${at}  ${describeEvent(event)}`, ...details];
  });
}

/** Text other than a payload, such as a reason, is quoted on one line. */
function formatDetailValue(name: string, value: Json | typeof erasedMarker): string[] {
  if (value === erasedMarker) return ["erased"];
  return typeof value === "string" && name !== "payload"
    ? [JSON.stringify(value)]
    : formatUserJson(value);
}

function formatDetail([label, lines]: LabeledLines): string[] {
  const [firstLine = ""] = lines;
  const heading = `        ${label}:`;
  if (label && lines.length === 1) return [`${heading} ${firstLine.replace(/^│ /, "")}`];
  return [...(label ? [heading] : []), ...lines.map((line) => `          ${line}`)];
}

const erasedMarker = Symbol();

function getEventDetails(event: ReviewEvent, evidence: Evidence, proposer: string): object {
  if (event.type === "round-opened") return getPacketDetails(event, evidence, proposer);
  if (!("content" in event) || !event.content) return {};
  if (event.type === "proposed" || event.type === "revised") return {};
  const value = evidence.getContent(event.content);
  if (evidence.record.resultsWithheld && hasResultContent(event))
    return { result: "withheld from this export" };
  if (value === undefined) return { content: erasedMarker };
  if (event.type === "send-started") return { "preconditions saw": value };
  if (event.type === "overridden") return value as object;
  if (event.type !== "decided" && event.type !== "followed-up")
    return { [typeof value === "string" ? "text" : "evidence"]: value };
  const { reason, signature } = getDecisionContent(evidence, event);
  return { reason, "signed with": signature && { id: signature.keyId, ...signature.key } };
}

function getPacketDetails(
  event: EventOfType<"round-opened">,
  evidence: Evidence,
  proposer: string,
): object {
  const { outline, digest } = event;
  const routing = readRouting(event, evidence.getContent);
  const packet = evidence.getPacket(proposer, outline);
  const routeWarnings = listRouteWarnings({ ...outline, routing });
  const facts = outline.contexts.map(({ key, revision }, index) => [
    `context ${index + 1}, ${key}, revision ${revision}`,
    packet
      ? { reason: packet.contexts[index]?.reason, facts: packet.contexts[index]?.facts }
      : erasedMarker,
  ]);
  return {
    digest,
    ...(evidence.getDraft(outline.draft)?.action ?? {
      operation: outline.operation,
      action: erasedMarker,
    }),
    ...Object.fromEntries(facts),
    route: routing && formatRoute(routing),
    "route notes": routeWarnings.length > 0 ? routeWarnings : undefined,
    preconditions: outline.preconditions,
    policy: outline.policy,
    ...readAssignment(outline, evidence.getContent),
    destination: outline.destination.name,
    "earlier attempts": packet?.earlier,
  };
}

const verdictPhrases: Record<Verdict, string> = {
  approve: "approved",
  reject: "rejected",
  ask: "asked a question on",
  answer: "answered",
  retract: "retracted their approval of",
};

function formatActor({ principal, via, channel }: Actor & { channel?: "slack" }): string {
  if (channel) return `${principal}, through Slack,`;
  return via ? `${principal}, through ${via},` : principal;
}

function formatRole({ role, delegation }: RecordedDecision): string {
  return delegation
    ? `${role}, for ${delegation.delegator} under delegation ${delegation.id}`
    : role;
}

function describeEvent(event: ReviewEvent): string {
  switch (event.type) {
    case "proposed":
      return `${formatActor(event)} proposed it.`;
    case "revised":
      return `${formatActor(event)} made revision ${event.revision}.`;
    case "round-opened":
      return `Round ${event.outline.round} opened on revision ${event.outline.revision}, because ${formatReason(event.why)}.`;
    case "decided":
      return `${formatActor(event)} ${verdictPhrases[event.verdict]} round ${event.round} as ${formatRole(event)} (${event.provenance}).${event.notCounted ? ` Not counted: ${formatReason(event.notCounted)}` : ""}`;
    case "approval-carried":
      return `The approval by ${event.decision.principal} as ${event.decision.role} was carried forward, under the rule ${event.rule}.`;
    case "rejection-carried":
      return `The rejection by ${event.decision.principal} as ${event.decision.role} was carried forward.`;
    case "relabeled":
      return `${formatActor(event)} changed the labels.`;
    case "approval-voided":
      return `The approval by ${event.principal} as ${event.role} stopped counting. ${formatReason(event.why)}`;
    case "overridden":
      return `${event.principal} OVERRODE round ${event.round} as ${event.role}, without its missing approvals.`;
    case "followed-up":
      return `As a follow-up to the override, ${formatActor(event)} ${verdictPhrases[event.verdict]} round ${event.round} as ${formatRole(event)}.`;
    case "blocked":
      return `It became blocked, and needed an operator (${event.cause}).`;
    case "unfillable-roles-changed":
      return event.roles.length > 0
        ? formatReason({ code: "seats-unfillable", roles: event.roles })
        : "The round no longer lacks reviewers.";
    case "escalated":
      return `It escalated to ${event.to}.`;
    case "commented":
      return `${formatActor(event)} commented.`;
    case "status-changed":
      return `Round ${event.round} became ${event.status}.`;
    case "withdrawn":
      return `${formatActor(event)} withdrew it.`;
    case "claimed":
      return `${event.claimant ?? "Countersign"} claimed the approval, as operation ${event.operationId}.`;
    case "send-started":
      return `A send of operation ${event.operationId} started.`;
    case "observed":
      return `The ${event.source} said: ${event.result}.`;
    case "outcome-changed":
      return `The outcome became ${event.status}. ${formatReason(event.why)}`;
    case "change-noted":
      return `After the claim, ${formatReason(event.why)}.`;
    case "retried":
      return `${formatActor(event)} had it tried again.`;
    case "superseded":
      return formatReason(event.why);
    case "erased":
      return `${formatActor(event)} erased its content.`;
    default:
      return event satisfies never;
  }
}
