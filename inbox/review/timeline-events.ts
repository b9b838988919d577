import type { Json, ReviewEvent, Timeline } from "../../client/index.ts";
import { isObject } from "../../domain/presentation/json.ts";
import { decisionStyles, executionStyles } from "../components/badges.tsx";
import type { Tone } from "../components/feedback.tsx";
import type { IconName } from "../components/icon.tsx";
import type { Wording } from "../components/person.tsx";
import { describeDecision, verdictStyles } from "./verdicts.ts";

/** A review event, described in plain English for reviewers. */
export interface TimelineItem {
  /** The ID of the principal that the text is about. Otherwise `subject` starts it. */
  principal?: string;
  subject?: string;
  isQuestion?: boolean;
  text: string;
  icon: IconName;
  tone?: Tone;
  detail?: string;
  /** Content written by a user. */
  userContent?: Json;
  /** Data reported by a destination or claimant. */
  evidence?: Json;
}

const observationLabels = {
  applied: "it took effect",
  incomplete: "it ran, but did not complete",
  accepted: "it was accepted, and is running there",
  unsent: "nothing was sent",
  refused: "it was refused",
  unknown: "no clear answer",
  absent: "it is not there, so far",
  fenced: "it can no longer take effect",
};

const observationSourceLabels = {
  send: "The send ended",
  lookup: "Looked it up at the destination",
  fence: "Tried to block it at the destination",
  job: "Checked the job at the destination",
  claimant: "The proposer's program reported",
};

/** Returns `undefined` for an event that is redundant with an adjacent one. */
export function toTimelineItem(
  entry: Timeline["events"][number],
  wording: Wording,
): TimelineItem | undefined {
  const { formatPerson, formatSentence } = wording;
  const { content } = entry;
  const event = entry.event as ReviewEvent;
  const viaSuffix = "via" in event && event.via ? `, through ${formatPerson(event.via)}` : "";
  const createUserItem = (principal: string, text: string, icon: IconName): TimelineItem => {
    return { principal, text: text + viaSuffix, icon, userContent: content };
  };
  switch (event.type) {
    case "proposed":
      return createUserItem(event.principal, "proposed this", "pencil");
    case "revised":
      return createUserItem(event.principal, `made revision ${event.revision}`, "pencil");
    case "commented":
      return createUserItem(event.principal, "commented", "comment");
    case "withdrawn":
      return createUserItem(event.principal, "withdrew it", "stop");
    case "retried":
      return createUserItem(event.principal, "asked for a retry", "refresh");
    case "erased":
      return createUserItem(event.principal, "erased the content", "stop");
    case "round-opened":
      if (event.outline.round === 1) return undefined;
      return {
        subject: `Round ${event.outline.round}`,
        text: `opened, because ${formatSentence(event.why)}`,
        icon: "refresh",
      };
    case "decided": {
      const [, tone, icon] = verdictStyles[event.verdict];
      return {
        principal: event.principal,
        isQuestion: event.verdict === "ask" && !event.notCounted,
        text: `${describeDecision(event, wording)} in round ${event.round}`,
        icon,
        tone: event.notCounted ? "neutral" : tone,
        detail: event.notCounted && `Not counted. ${formatSentence(event.notCounted)}`,
        userContent: isObject(content) ? content.reason : undefined,
      };
    }
    case "approval-carried": {
      const { principal, round } = event.decision;
      const text = `The approval by ${formatPerson(principal)} was carried over from round ${round}`;
      return { text, icon: "check", detail: `Under the policy's rule "${event.rule}".` };
    }
    case "rejection-carried": {
      const { principal, round } = event.decision;
      return {
        text: `The rejection by ${formatPerson(principal)} in round ${round} still stands`,
        icon: "stop",
      };
    }
    case "relabeled":
      return createUserItem(event.principal, "changed the labels", "pencil");
    case "approval-voided":
      return {
        text: `The approval by ${formatPerson(event.principal)} stopped counting`,
        icon: "stop",
        detail: formatSentence(event.why),
      };
    case "overridden":
      return {
        principal: event.principal,
        text: `overrode round ${event.round} as ${event.role}, without its missing approvals`,
        icon: "warning",
        tone: "error",
        userContent: isObject(content) ? content.reason : undefined,
      };
    case "followed-up": {
      const [, tone, icon] = verdictStyles[event.verdict];
      return {
        principal: event.principal,
        text: `followed up on the override, and ${describeDecision(event, wording)}`,
        icon,
        tone,
        userContent: isObject(content) ? content.reason : undefined,
      };
    }
    case "unfillable-roles-changed":
      if (event.roles.length === 0) return undefined;
      return {
        text: `Too few people can approve as ${event.roles.join(" or ")}`,
        icon: "warning",
        tone: "warning",
      };
    case "blocked":
      return { text: "Blocked until an operator acts", icon: "warning", tone: "warning" };
    case "escalated":
      return { text: `Escalated to ${event.to}`, icon: "clock", tone: "warning" };
    case "status-changed": {
      const [label, tone, icon] = decisionStyles[event.status];
      return { subject: `Round ${event.round}`, text: `is ${label.toLowerCase()}`, icon, tone };
    }
    case "claimed":
      return {
        principal: event.claimant,
        subject: "Countersign",
        text: "checked the approval and used it",
        icon: "send",
      };
    case "send-started":
      return { text: "Sending began", icon: "send", evidence: content };
    case "observed":
      return {
        text: `${observationSourceLabels[event.source]}: ${observationLabels[event.result]}`,
        icon: "search",
        evidence: content,
      };
    case "outcome-changed": {
      const [text, tone, icon] = executionStyles[event.status];
      return {
        text,
        tone,
        icon,
        detail: formatSentence(event.why),
        userContent: event.settledBy ? content : undefined,
      };
    }
    case "change-noted":
      return {
        text: "Something changed after the approval was used",
        icon: "warning",
        tone: "warning",
        detail: formatSentence(event.why),
      };
    case "superseded":
      return {
        text: "The attempt was called off",
        icon: "stop",
        detail: formatSentence(event.why),
      };
    default:
      // At runtime, an event type from a newer server is skipped.
      event satisfies never;
      return undefined;
  }
}
