import { z } from "zod";
import { Problem } from "../problem.ts";
import { Time } from "../values.ts";

export const PeriodBound = z.union(
  [z.iso.date(), Time],
  "must be a date such as 2030-05-17, or a time with a zone such as 2030-05-17T14:00Z",
);

export interface PeriodFilter {
  at?: string;
  since?: string;
  until?: string;
}

/** In epoch milliseconds, with `until` excluded. */
export interface Period {
  since: number;
  until: number;
}

/**
 * An `at` or `until` that is a date includes that whole UTC day. Swapped bounds are refused: they
 * would match nothing, which reads as if nothing had happened.
 */
export function parsePeriod({ at, since = at, until = at }: PeriodFilter): Period {
  const extentMs = until?.includes("T") ? Number(Boolean(at)) : 86_400_000;
  const period = {
    since: since ? Date.parse(since) : -Infinity,
    until: until ? Date.parse(until) + extentMs : Infinity,
  };
  if (period.since >= period.until + (extentMs === 0 ? 1 : 0))
    throw new Problem("invalid", `/until: must not be before since, which is ${since}.`);
  return period;
}
