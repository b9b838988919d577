const monthNames = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const weekdayNames = "mon tue wed thu fri sat sun".split(" ");

/** The date of RFC 5322 and of HTTP, as in `Fri, 17 May 2030`. */
const mailDatePattern = /^(?:([a-z]{3}), *)?(\d\d?) ([a-z]{3}) (\d{4})(?= )/i;

/**
 * Converts an ISO 8601, RFC 9557 or RFC 5322 time to RFC 3339, with the same offset. Returns
 * undefined unless `text` identifies exactly one instant.
 */
export function toRfc3339(text: string): string | undefined {
  try {
    const isoText = text
      .trim()
      .replace(mailDatePattern, convertMailDate)
      .replace(/ ?(?:UTC|GMT|Z)$/i, "Z")
      .replace(/(?: ?(?:UTC|GMT)| )(?=[+-]\d)/i, "");
    // `Instant` would ignore a zone name that contradicts the offset.
    const time = isoText.endsWith("]")
      ? Temporal.ZonedDateTime.from(isoText, { disambiguation: "reject" })
      : Temporal.Instant.from(isoText).toZonedDateTimeISO(isoText);
    return time.toString({ timeZoneName: "never", calendarName: "never" }).replace("+00:00", "Z");
  } catch {
    return undefined;
  }
}

/** Whether `text` is a date or time that lacks only a zone. */
export function isMissingTimeZone(text: string): boolean {
  return ["Z", " 00:00Z"].some((suffix) => toRfc3339(text.trim() + suffix) !== undefined);
}

/** Throws a `RangeError` if the date does not exist, or `weekday` is not its day of the week. */
function convertMailDate(
  _match: string,
  weekday: string | undefined,
  day: string,
  month: string,
  year: string,
): string {
  const monthNumber = monthNames.indexOf(month.toLowerCase()) + 1;
  const date = new Temporal.PlainDate(Number(year), monthNumber, Number(day));
  if (weekday && weekday.toLowerCase() !== weekdayNames[date.dayOfWeek - 1])
    throw new RangeError(`The weekday of ${date} is not ${weekday}.`);
  return date.toString();
}
