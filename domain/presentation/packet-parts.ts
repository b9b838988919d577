import type { Display, FieldFormats } from "../config/display.ts";
import { nestFields } from "../pointers.ts";
import type { Packet } from "../review/packet.ts";
import type { Json } from "../values.ts";
import { compareCursors, type Difference, sortDifferences } from "./compare-values.ts";
import { createCursor } from "./display-rules.ts";
import type { JsonObject } from "./json.ts";
import { presentValue } from "./present-value.ts";
import type { View } from "./view.ts";

type Context = Packet["contexts"][number];

/** One part of what a round puts before reviewers. */
export interface PacketPart {
  /** Its key in the packet or the action, if it has one. */
  key?: string;
  value: Json;
  formats?: FieldFormats;
}

const attachmentFormats: FieldFormats = {
  "": { type: "table", key: "/name" },
  "/*/text": { type: "code" },
};
const labelByKey: Record<string, string> = {
  operation: "Action",
  payload: "Content",
  earlier: "Earlier attempts",
};

export function presentPayload(packet: Packet, display?: Display): View {
  return presentValue(packet.action.payload, getPayloadFormats(packet, display));
}

export function presentAttachment(attachment: Json): View {
  return presentValue(attachment, { "/text": { type: "code" } });
}

export function presentFacts(context: Context, display?: Display): View {
  return presentValue(mergeFacts([context]), getFactFormats(context.key, display));
}

/** Compares everything in two packets but their numbering, authors and salt. */
export function comparePackets(before: Packet, after: Packet, display?: Display): Difference[] {
  const [beforeParts, afterParts] = [
    listPacketParts(before, display),
    listPacketParts(after, display),
  ];
  const labels = new Set([...afterParts.keys(), ...beforeParts.keys()]);
  return sortDifferences(
    [...labels].flatMap((label) => {
      const [beforePart, afterPart] = [beforeParts.get(label), afterParts.get(label)];
      return compareCursors(
        createCursor(beforePart?.value as Json, beforePart?.formats),
        createCursor(afterPart?.value as Json, afterPart?.formats),
        [{ label, key: (afterPart ?? beforePart)?.key }],
      );
    }),
  );
}

/** The parts by label. A key that a later release adds to packets becomes a part too. */
export function listPacketParts(packet: Packet, display?: Display): Map<string, PacketPart> {
  const { format, ledger, review, round, revision, proposer, author, salt, ...content } = packet;
  const { action, contexts, destination, ...rules } = content;
  const { payload, attachments = [], operation, target, ...details } = action;
  const parts = new Map<string, PacketPart>();
  const addParts = (object: object, formats?: FieldFormats): void => {
    for (const [key, value] of Object.entries(object))
      if (value !== undefined)
        parts.set(labelByKey[key] ?? formatKeyAsLabel(key), { key, value, formats });
  };
  const { fingerprint, ...destinationIdentity } = destination;
  addParts({ operation, target });
  addParts({
    destination: { ...destinationIdentity, "settings checksum": fingerprint.slice(-12) },
  });
  addParts({ payload }, getPayloadFormats(packet, display));
  addParts({ attachments }, attachmentFormats);
  for (const [key, group] of Map.groupBy(contexts, (context) => context.key)) {
    const formats = getFactFormats(key, display);
    parts.set(`Facts of ${key}`, { value: mergeFacts(group), formats });
    parts.set(`Why ${key} matters`, { value: group.map(({ reason }) => reason).join("\n") });
    if (group.every(({ fields }) => fields))
      parts.set(`Watched fields of ${key}`, { value: group.flatMap(({ fields = [] }) => fields) });
  }
  addParts({ ...details, ...rules });
  return parts;
}

/** `notBefore` becomes "Not before". */
function formatKeyAsLabel(key: string): string {
  const words = key.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  return words.charAt(0).toUpperCase() + words.slice(1);
}

function getPayloadFormats({ destination }: Packet, display?: Display): FieldFormats | undefined {
  return destination.type === "smtp"
    ? { "": { type: "mail" }, ...display?.fields }
    : display?.fields;
}

function getFactFormats(key: string, display?: Display): FieldFormats | undefined {
  const name = key.split(":", 1)[0] as string;
  return display?.facts && Object.hasOwn(display.facts, name) ? display.facts[name] : undefined;
}

/** Merges the dependencies on one context. With `fields`, their facts are keyed by JSON Pointer. */
function mergeFacts(contexts: Context[]): Json {
  const whole = contexts.find(({ fields }) => !fields);
  if (whole) return whole.facts;
  return nestFields(contexts.flatMap(({ facts }) => Object.entries(facts as JsonObject)));
}
