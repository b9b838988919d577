import type { Display, Packet } from "../../client/index.ts";
import { inspectContent } from "../../domain/presentation/content-warnings.ts";
import {
  comparePackets,
  presentAttachment,
  presentFacts,
  presentPayload,
} from "../../domain/presentation/packet-parts.ts";
import type { Json } from "../../domain/values.ts";
import { formatDifference } from "./difference-text.ts";
import { formatHeading, formatRow, formatUserText } from "./layout.ts";
import { quoteText, sanitizeLine } from "./terminal.ts";
import { formatUserJson, formatView } from "./view-text.ts";

export function formatChanges(previous: Packet, current: Packet, display?: Display): string[] {
  const rows = comparePackets(previous, current, display)
    .flatMap(formatDifference)
    .flatMap((row) => formatRow(...row));
  return rows.length > 0
    ? [...formatHeading(`Changes since round ${previous.round}`), ...rows]
    : [];
}

export function formatPacket(packet: Packet | null, display?: Display): string[] {
  if (!packet) return formatHeading("The content has been erased.");
  const { action, destination } = packet;
  return [
    ...formatHeading(`Action, by ${packet.author}`),
    ...formatRow("warning", inspectContent(packet).warning, "yellow"),
    ...formatRow("title", formatUserText(action.title)),
    ...formatRow("description", formatUserText(action.description)),
    ...formatRow("operation", action.operation),
    ...formatRow("target", quoteText(action.target)),
    ...formatRow("destination", `${destination.name} (${destination.type})`),
    ...formatRow("not before", action.notBefore),
    ...formatRow("not after", action.notAfter),
    ...formatRow("payload", formatView(presentPayload(packet, display))),
    ...(action.attachments ?? []).flatMap((attachment) =>
      formatRow("attachment", formatView(presentAttachment(attachment))),
    ),
    ...packet.contexts.flatMap((context) => [
      ...formatHeading(`Facts of ${sanitizeLine(context.key)}, revision ${context.revision}`),
      ...formatRow("why", formatUserText(context.reason)),
      ...formatRow("fields", context.fields?.map(quoteText).join(", ")),
      ...formatRow("facts", formatView(presentFacts(context, display))),
    ]),
    ...(packet.earlier
      ? [
          ...formatHeading("This was attempted before"),
          ...formatRow("attempts", formatUserJson(packet.earlier as Json)),
        ]
      : []),
  ];
}
