import type { Action } from "../api/requests.ts";
import type { Display } from "../config/display.ts";
import { parsePointer } from "../pointers.ts";
import { createCursor, getDescendantCursor } from "./display-rules.ts";
import { truncateText } from "./json.ts";
import { createTimeFormatter, getReading } from "./readings.ts";

const maxValueLength = 120;
const maxTitleLength = 1000;
/** A title is the same for all readers. */
const formatUtcTime = createTimeFormatter("UTC");

/** Fills the template `display.title`. Returns undefined if a pointer in it has no text, number or boolean. */
export function formatDisplayTitle(
  display: Display | undefined,
  { target, payload }: Action,
): string | undefined {
  if (!display?.title) return undefined;
  const root = createCursor(payload, display.fields);
  let isComplete = true;
  const title = display.title.replace(/\{([^{}]*)\}/g, (_, placeholder: string) => {
    if (placeholder === "target") return truncateText(target, maxValueLength);
    const cursor = getDescendantCursor(root, parsePointer(placeholder));
    const reading = getReading(cursor, formatUtcTime);
    if (reading?.source === "configured") return reading.text;
    if (reading?.source === "invalid" || ["undefined", "object"].includes(typeof cursor.value))
      isComplete = false;
    return isComplete ? truncateText(String(cursor.value), maxValueLength) : "";
  });
  return isComplete ? truncateText(title.replace(/[\r\n\t]+/g, " "), maxTitleLength) : undefined;
}
