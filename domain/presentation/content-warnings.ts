import type { Packet } from "../review/packet.ts";
import type { Json } from "../values.ts";
import { type MarkKind, type MarkOptions, splitHiddenCharacters } from "./hidden-characters.ts";
import { formatCount } from "./json.ts";
import { listPacketParts } from "./packet-parts.ts";

/** Approximately two screens of content. */
const longContentThreshold = { characters: 5000, values: 100 };
const nounByKind: Record<MarkKind, string> = {
  hidden: "hidden character",
  "look-alike": "look-alike letter",
  gap: "long gap",
};

/** What a reviewer can miss without scrolling. `warning` counts the marks in all keys and values. */
export function inspectContent(
  packet: Packet,
  options?: MarkOptions,
): { isLong: boolean; warning?: string } {
  const counts = new Map<MarkKind, number>();
  let [characterCount, valueCount] = [0, 0];
  const inspectText = (text: string): void => {
    characterCount += text.length;
    for (const { kind } of splitHiddenCharacters(text, options))
      if (kind) counts.set(kind, (counts.get(kind) ?? 0) + 1);
  };
  const inspectValue = (value: Json): void => {
    valueCount += 1;
    if (typeof value === "string") inspectText(value);
    if (typeof value !== "object" || value === null) return;
    if (!Array.isArray(value)) Object.keys(value).forEach(inspectText);
    Object.values(value).forEach(inspectValue);
  };
  for (const { value } of listPacketParts(packet).values()) inspectValue(value);
  for (const { key } of packet.contexts) inspectText(key);

  const phrases = Array.from(counts, ([kind, count]) => formatCount(count, nounByKind[kind]));
  return {
    isLong:
      characterCount > longContentThreshold.characters || valueCount > longContentThreshold.values,
    warning:
      phrases.length > 0
        ? `It holds ${new Intl.ListFormat("en-GB").format(phrases)}. Each is marked where it stands.`
        : undefined,
  };
}
