import type {
  ChannelStatus,
  DestinationStatus,
  Pause,
  WorkItem,
  WorkList,
} from "../../client/index.ts";
import { formatHeading, formatRow } from "./layout.ts";
import { formatPause } from "./pause-text.ts";
import { commandName, quoteText, sanitizeLine } from "./terminal.ts";

interface Overview extends WorkList {
  pauses: Pause[];
  destinations: DestinationStatus[];
  channels: ChannelStatus[];
}

export function formatWorkList({
  counts,
  items,
  next,
  pauses,
  destinations,
  channels,
}: Overview): string[] {
  const countTexts = Object.entries(counts).flatMap(([kind, count]) =>
    count > 0 ? `${count} ${kind}` : [],
  );
  return [
    countTexts.length > 0
      ? `Reviews that need an operator: ${countTexts.join(", ")}.`
      : "No review needs an operator.",
    ...pauses.map(formatPause),
    ...destinations.flatMap(formatDestination),
    ...channels.flatMap(formatChannel),
    ...items.flatMap(formatItem),
    ...(next ? ["", `There are more: add --after ${next}.`] : []),
  ];
}

function formatTextRow(label: string, text: string | false | undefined): string[] {
  return formatRow(label, text ? sanitizeLine(text) : undefined);
}

function formatDestination({ name, queued, sending, breaker }: DestinationStatus): string[] {
  return [
    ...formatHeading(`Destination ${name}`),
    ...formatRow("Waiting", `${queued + sending}; failing since ${breaker?.openedAt}`),
    ...formatTextRow("Cause", breaker?.cause),
    ...formatRow("Next try", breaker?.retryAt),
  ];
}

function formatChannel({
  name,
  waiting,
  failingSince,
  abandoned,
  lastFailure,
}: ChannelStatus): string[] {
  return [
    ...formatHeading(`Channel ${name}`),
    ...formatTextRow("Waiting", failingSince && `${waiting}; failing since ${failingSince}`),
    ...formatTextRow("Abandoned", abandoned > 0 && String(abandoned)),
    ...formatTextRow("Cause", lastFailure?.reason),
    ...formatRow("Commands", `${commandName} resend ${name}`),
  ];
}

function formatItem({ review, task }: Required<WorkItem>): string[] {
  const { id, title, operation, target = "", execution, you } = review;
  const { lastSend, lastLookup } = task;
  const commands = {
    reconcile: `reconcile ${id}`,
    settle: `settle ${id} succeeded|incomplete|failed --evidence TEXT`,
    retry: `retry ${id}`,
    withdraw: `withdraw ${id}`,
  };
  return [
    ...formatHeading(`${id}: ${task.kind}`),
    ...formatRow("Title", title && quoteText(title)),
    ...formatRow("Action", `${operation} ${quoteText(target)}, to ${task.destination}`),
    ...formatTextRow("Status", review.explanation.summary),
    ...formatTextRow("Tries", lastSend && `${execution.sends}, the last at ${lastSend.at}`),
    ...formatTextRow("Evidence", lastSend?.evidence),
    ...formatTextRow("Next try", execution.nextSendAt),
    ...formatTextRow("Look at", task.lookAt),
    ...formatTextRow("Look for", task.lookFor),
    ...formatTextRow("Last lookup", lastLookup && `${lastLookup.at}: ${lastLookup.finding}`),
    ...formatTextRow("Next lookup", task.nextLookupAt),
    ...formatTextRow("To do", task.advice),
    ...formatTextRow("If failed", task.settlementWarning),
    ...formatRow(
      "Commands",
      Object.entries(commands).flatMap(([type, text]) =>
        you.may.some((allowed) => allowed === type) ? `${commandName} ${text}` : [],
      ),
    ),
  ];
}
