import { z } from "zod";
import { Principal } from "../principal.ts";
import { Entry } from "../review/events.ts";
import { ExecutionStatus, Packet } from "../review/packet.ts";
import { Alias, ContextKey, Digest, Duration, Id, Json, parseDurationMs, Time } from "../values.ts";
import { PeriodBound } from "./period.ts";
import { Decision, Labels } from "./requests.ts";
import { Flag, Names, Review, Status } from "./review.ts";

function createListSchema<T>(itemSchema: z.ZodType<T>): z.ZodType<T[], T | T[]> {
  return z.preprocess((value: T | T[]) => [value].flat(), z.array(itemSchema).max(20)) as z.ZodType<
    T[],
    T | T[]
  >;
}

/** Also splits at commas, which no value of an enum contains. */
function createEnumListSchema<T>(itemSchema: z.ZodType<T>): z.ZodType<T[], T | T[]> {
  const splitItems = (value: T | T[]): unknown[] =>
    [value].flat().flatMap((item): unknown => (typeof item === "string" ? item.split(",") : item));
  return z.preprocess(splitItems, createListSchema(itemSchema)) as z.ZodType<T[], T | T[]>;
}

const BooleanFlag = z.union([z.boolean(), z.stringbool()], "must be true or false");
export const Cursor = z.string().regex(/^\d{1,15}$/, "must be a cursor from an earlier response");
export const WaitDuration = Duration.refine(
  (wait) => parseDurationMs(wait) <= 60_000,
  "must be at most 60s",
);

export function createLimitSchema(
  defaultLimit: number,
  maxLimit: number,
): z.ZodDefault<z.ZodCoercedNumber<number>> {
  return z.coerce.number<number>().int().min(1).max(maxLimit).default(defaultLimit);
}

/** Authentication applies it, so a route that accepts it needs no code for it. */
export const RelayQuery = z.object({
  onBehalfOf: Alias.describe("For a relay: read what this person reviews").optional(),
});

export const CommandQuery = z.strictObject({
  brief: BooleanFlag.describe("Omit the packet, reasons and receipt from the response").optional(),
});

export const ReviewFilter = z.strictObject({
  ...RelayQuery.shape,
  status: createEnumListSchema(Status).describe("Any of these").optional(),
  execution: createEnumListSchema(ExecutionStatus).describe("Any of these").optional(),
  operation: createListSchema(Id).describe("Any of these").optional(),
  label: createListSchema(z.string().regex(/^[^=]{1,200}=.{0,500}$/s, "must be name=value"))
    .describe("All of these, each as name=value")
    .optional(),
  flag: createEnumListSchema(Flag).describe("Any of these").optional(),
  context: ContextKey.optional().describe("Depends on the context with this key"),
  proposer: Id.optional().describe("Proposed by this principal"),
  decidedBy: Id.describe(
    "Approved, rejected or answered by this principal, in any round",
  ).optional(),
  since: PeriodBound.describe("Decided or run at or after this; if undecided, proposed").optional(),
  until: PeriodBound.describe(
    "Decided or run before this time, or by the end of this UTC date",
  ).optional(),
  waitingForMe: BooleanFlag.optional().describe(
    "Your approval would count, or you owe a follow-up",
  ),
  search: z
    .string()
    .max(200)
    .describe("Words, or their beginnings, of anything in the review that the caller may read")
    .optional(),
  brief: BooleanFlag.describe("Omit packets, reasons and receipts").optional(),
  after: Cursor.optional().describe("The `next` of the previous page"),
  limit: createLimitSchema(50, 200).describe("The page size"),
});
export type ReviewFilter = z.infer<typeof ReviewFilter>;

export const StreamFilter = ReviewFilter.pick({
  status: true,
  execution: true,
  operation: true,
  label: true,
  context: true,
  proposer: true,
  flag: true,
  decidedBy: true,
  since: true,
  until: true,
  after: true,
});
export type StreamFilter = z.infer<typeof StreamFilter>;

export const ReviewPage = z.object({
  reviews: z.array(Review).describe("Newest first"),
  next: Cursor.nullable().describe("Pass it as after. A page may be short while this is not null"),
});
export type ReviewPage = z.infer<typeof ReviewPage>;

export const QueueQuery = z.strictObject({ limit: createLimitSchema(50, 5000) });

export const Queue = z.object({
  reviews: z.array(Review).describe("Brief. Earliest deadline first, then oldest first"),
  count: z.int().describe("How many there are, including those past the limit"),
  awaitingReply: z.array(Review).describe("Those on which the caller's question has no reply yet"),
});
export type Queue = z.infer<typeof Queue>;

export const ReviewQuery = z.strictObject({
  ...RelayQuery.shape,
  wait: WaitDuration.describe("Wait this long for the review to change").optional(),
  after: z
    .string()
    .max(100)
    .describe("The version last seen; by default, the current one")
    .optional(),
});

export const RoundView = z.object({
  round: z.int(),
  digest: Digest,
  openedAt: Time,
  openedBecause: z.string(),
  packet: Packet.nullable(),
});
export type RoundView = z.infer<typeof RoundView>;

export const TimelineQuery = z.strictObject({
  after: Cursor.optional(),
  limit: createLimitSchema(200, 1000),
});

export const Timeline = z.object({
  events: z.array(
    Entry.extend({ content: Json.describe("Omitted for revisions; read their round").optional() }),
  ),
  names: Names.optional(),
  next: Cursor.nullable(),
});
export type Timeline = z.infer<typeof Timeline>;

export const FeedQuery = z.strictObject({
  ...RelayQuery.shape,
  after: z
    .union([Cursor, z.literal("now")], "must be a cursor from an earlier response, or now")
    .optional(),
  wait: WaitDuration.describe("Wait this long for an event").optional(),
  limit: createLimitSchema(200, 1000),
});

export const FeedEntry = Entry.extend({
  position: z.int(),
  review: z.object({ id: Id, operation: Id, labels: Labels }).optional(),
});
export type FeedEntry = z.infer<typeof FeedEntry>;

export const Feed = z.object({
  events: z.array(FeedEntry),
  next: Cursor,
  more: z.boolean().describe("More events are available now"),
});
export type Feed = z.infer<typeof Feed>;

/** The result of a decision, for a sender that used a signal and so received no response. */
export const DecisionReceipt = Decision.pick({
  id: true,
  digest: true,
  role: true,
  verdict: true,
  onBehalfOf: true,
}).extend({
  sender: Id,
  counted: z.boolean(),
  code: z.string().describe("The problem code, if it was refused").optional(),
  why: z.string().optional(),
});
export type DecisionReceipt = z.infer<typeof DecisionReceipt>;

export const ApplyQuery = z.strictObject({
  dryRun: BooleanFlag.optional(),
  dropEvents: BooleanFlag.optional(),
});

export const ApplyResult = z.object({
  version: z.int().describe("The version that is current"),
  changed: z.boolean(),
  reopens: z.int().describe("How many open rounds the change makes stale"),
  dropsEvents: z.int().describe("At most how many unsent events the removed channels have"),
  revokes: z.array(Id).describe("The principals whose entry is removed").optional(),
  differences: z.array(
    z.object({ pointer: z.string(), before: Json.optional(), after: Json.optional() }),
  ),
  warnings: z.array(z.string()),
});
export type ApplyResult = z.infer<typeof ApplyResult>;

export const TokenRequest = z.strictObject({ lasts: Duration.optional() });

export const Token = z.object({
  id: Id,
  purpose: z.string(),
  issuedAt: Time,
  expiresAt: Time.optional(),
});
export type Token = z.infer<typeof Token>;

export const IssuedToken = Token.extend({ token: z.string().describe("Shown only this once") });
export type IssuedToken = z.infer<typeof IssuedToken>;

export const Identity = z.object({
  principal: Principal,
  ledger: z.string(),
  temporal: z.object({ namespace: z.string(), uiUrl: z.string().optional() }),
  publicUrl: z.string().optional(),
  allowsDelegation: z.boolean().describe("Some policy has delegateRoles").optional(),
});
export type Identity = z.infer<typeof Identity>;
