import { z } from "zod";
import { Grants } from "../principal.ts";
import { Id, Json, Time } from "../values.ts";
import { PeriodBound } from "./period.ts";
import { ApplyResult, Cursor } from "./queries.ts";
import { Names } from "./review.ts";

const PeriodQuery = z
  .strictObject({
    at: PeriodBound.describe("In force at this time, or at any time of this UTC date").optional(),
    since: PeriodBound.describe("In force at any time from this on").optional(),
    until: PeriodBound.describe(
      "In force at any time before this, or by the end of this UTC date",
    ).optional(),
  })
  .refine(({ at, since, until }) => !at || !(since || until), {
    path: ["at"],
    error: "cannot be combined with since or until",
  });

export const RoleHistoryQuery = PeriodQuery.safeExtend({
  role: Id.optional(),
  after: Id.optional(),
});
export type RoleHistoryQuery = z.infer<typeof RoleHistoryQuery>;

export const GrantHistoryQuery = PeriodQuery.safeExtend({
  principal: Id.optional(),
  after: Id.optional(),
});
export type GrantHistoryQuery = z.infer<typeof GrantHistoryQuery>;

export const ConfigurationHistoryQuery = PeriodQuery.safeExtend({ after: Cursor.optional() });
export type ConfigurationHistoryQuery = z.infer<typeof ConfigurationHistoryQuery>;

const Change = z.object({
  at: Time,
  principal: Id.describe("Absent if Countersign made it, at start-up or a sign-in").optional(),
});
export type Change = z.infer<typeof Change>;

const Validity = z.object({
  start: Change,
  end: Change.describe("Absent while it is in force").optional(),
});
export type Validity = z.infer<typeof Validity>;

export const RoleTenure = Validity.extend({
  role: Id,
  principal: Id,
  name: z.string().describe("The name that the holder last had in that time").optional(),
});
export type RoleTenure = z.infer<typeof RoleTenure>;

export const GrantVersion = Validity.extend({
  principal: Id,
  version: z.int(),
  grants: Grants,
  previousGrants: Grants.optional(),
});
export type GrantVersion = z.infer<typeof GrantVersion>;

export const ConfigurationVersion = Validity.extend({
  version: z.int(),
  configuration: Json.describe("With [hidden] for each value that could hold a secret"),
  differences: ApplyResult.shape.differences.describe("From the version before"),
});
export type ConfigurationVersion = z.infer<typeof ConfigurationVersion>;

export interface HistoryPage<Entry> {
  entries: Entry[];
  names: z.infer<typeof Names>;
  next: string | null;
}

export function createHistoryPageSchema<Entry>(
  entry: z.ZodType<Entry>,
): z.ZodType<HistoryPage<Entry>> {
  return z.object({
    entries: z.array(entry),
    names: Names,
    next: z.string().nullable().describe("Pass it as after. A page may be empty while this is set"),
  });
}
