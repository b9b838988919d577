import { type ReactNode, useSyncExternalStore } from "react";

const relativeFormat = new Intl.RelativeTimeFormat("en");
const absoluteFormat = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "long",
});
const localFormatOptions = {
  day: "numeric",
  month: "short",
  hour: "numeric",
  minute: "2-digit",
} as const;
const currentYearFormat = new Intl.DateTimeFormat(undefined, localFormatOptions);
const otherYearFormat = new Intl.DateTimeFormat(undefined, {
  ...localFormatOptions,
  year: "numeric",
});
const units = [
  { name: "day", minutes: 1440, minCount: 2 },
  { name: "hour", minutes: 60, minCount: 2 },
  { name: "minute", minutes: 1, minCount: 1 },
] as const;

function subscribeToClock(onChange: () => void): () => void {
  const timer = setInterval(onChange, 20_000);
  return () => clearInterval(timer);
}

/** Rounds toward zero, so that a deadline never seems later than it is. */
function formatRelativeTime(time: string): string {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  const unit = units.find((unit) => Math.abs(minutes) >= unit.minutes * unit.minCount);
  if (!unit) return minutes > 0.1 ? "in under a minute" : "just now";
  return relativeFormat.format(Math.trunc(minutes / unit.minutes), unit.name);
}

/** With seconds and the time zone. */
export function formatAbsoluteTime(time: string): string {
  return absoluteFormat.format(new Date(time));
}

/** Such as "17 May, 14:00", in the browser's time zone. The current year is omitted. */
export function formatLocalTime(time: string): string {
  const date = new Date(time);
  const isCurrentYear = date.getFullYear() === new Date().getFullYear();
  return (isCurrentYear ? currentYearFormat : otherYearFormat).format(date);
}

/** Replaces each RFC 3339 time that is a whole word of `sentence`. Not for users' text. */
export function localizeTimes(sentence: string): string {
  const timePattern = /(?<= )\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)/g;
  return sentence.replace(timePattern, (time) =>
    Number.isNaN(Date.parse(time)) ? time : formatLocalTime(time),
  );
}

/** "3 hours ago" or "in 2 days", updated every 20 seconds. */
export function RelativeTime({ at }: { at: string }): ReactNode {
  return (
    <time dateTime={at} title={formatAbsoluteTime(at)}>
      {useSyncExternalStore(subscribeToClock, () => formatRelativeTime(at))}
    </time>
  );
}

/** The date as visible text, since a touch screen shows no tooltip. */
export function LocalTime({ at }: { at: string }): ReactNode {
  return (
    <time dateTime={at} title={formatAbsoluteTime(at)}>
      {formatLocalTime(at)}
    </time>
  );
}
