import { z } from "zod";
import { Display } from "../config/display.ts";
import { Verdict } from "../policy/verdict.ts";
import { CarryRule, RecordedDecision } from "../review/events.ts";
import { ExecutionStatus, Packet } from "../review/packet.ts";
import type { Reason } from "../review/reason.ts";
import { Digest, Id, Json, Time } from "../values.ts";
import { Labels } from "./requests.ts";

export const Status = z.enum([
  "pending",
  "stale",
  "approved",
  "rejected",
  "answered",
  "expired",
  "withdrawn",
]);
export type Status = z.infer<typeof Status>;

const Cause = z
  .union([z.looseObject({ code: z.string() }), z.string()])
  .describe("The adjacent sentence as a code and values, for formatReasonFor") as z.ZodType<
  Reason | string
>;

export const Names = z
  .record(Id, z.string())
  .describe("The names of the principals mentioned, by ID. Only in responses to GET");

export const Flag = z.enum([
  "self-approved",
  "escalated",
  "delegated",
  "overridden",
  "relayed",
  "settled",
  "unreviewed",
]);
export type Flag = z.infer<typeof Flag>;

export const ShownDecision = RecordedDecision.omit({
  grants: true,
  viaGrants: true,
  content: true,
  stage: true,
}).extend({
  reason: z.string().optional(),
  carried: CarryRule.describe("The rule that carried it from an earlier round").optional(),
  override: z.literal(true).describe("It is an override, not an approval").optional(),
  lapsesAt: Time.optional(),
});
export type ShownDecision = z.infer<typeof ShownDecision>;

export const Explanation = z.object({
  summary: z.string(),
  cause: Cause,
  counted: z.array(ShownDecision),
  notCounted: z
    .array(ShownDecision.extend({ why: z.string(), cause: Cause }))
    .describe("The latest 20; the record has all"),
  missing: z.array(
    z.object({
      roles: z.array(Id).describe("Any of these"),
      count: z.int(),
      candidates: z.array(Id).describe("Up to 20 principals who could supply it"),
    }),
  ),
  stage: z.object({ number: z.int(), of: z.int() }).optional(),
  editors: z.array(Id).describe("Those whose edit is still in the action"),
  route: z
    .object({ number: z.int(), summary: z.string() })
    .describe("The route that matched, if the operation lists routes")
    .optional(),
  preconditions: z
    .array(
      z.object({
        context: z.string(),
        expression: z.string(),
        status: z.enum(["met", "unmet", "overridden"]),
        overridable: z.boolean().optional(),
        why: z.string().describe("Why it is not met").optional(),
      }),
    )
    .describe("As of now, while the action can still be sent")
    .optional(),
  warnings: z.array(z.string()),
});
export type Explanation = z.infer<typeof Explanation>;

export const Execution = z.object({
  status: ExecutionStatus,
  operationId: z.string().optional(),
  waitingFor: z.string().optional(),
  nextSendAt: Time.describe(
    "When a backoff, circuit breaker or rate limit next admits a send",
  ).optional(),
  claimable: z.boolean().describe("The proposer's process may claim it now").optional(),
  needsOperator: z
    .boolean()
    .describe("The outcome is unknown, and reconciliation cannot settle it")
    .optional(),
  round: z.int().describe("The round whose approval was used").optional(),
  claimedAt: Time.optional(),
  claimant: Id.optional(),
  sends: z.int().optional(),
  acceptedAt: Time.describe("When the destination accepted the action as a job").optional(),
  why: z.string().describe("The reason for the status").optional(),
  settledBy: Id.optional(),
  hasNoWorkflow: z
    .boolean()
    .describe("It is a call that has needed no Temporal workflow")
    .optional(),
  receipt: Json.optional(),
});
export type Execution = z.infer<typeof Execution>;

const Seat = z.object({
  role: Id,
  verdicts: z.array(Verdict).describe("The verdicts that would be accepted now"),
  isTurn: z.boolean(),
  isLast: z.boolean().describe("An approval in this role would complete the policy"),
  delegator: Id.describe("The person for whom you would decide").optional(),
  whyNotApprove: z.string().optional(),
});
export type Seat = z.infer<typeof Seat>;

/** The actions that the requesting principal may take on the review. */
export const Abilities = z.object({
  seats: z.array(Seat),
  turn: z
    .enum(["decide", "reply", "await-reply"])
    .describe("A question passes the turn from its asker to the proposer, until a comment replies")
    .optional(),
  followUpRoles: z.array(Id).describe("An override skipped you in these roles").optional(),
  may: z.array(
    z.enum(["revise", "comment", "override", "withdraw", "settle", "retry", "reconcile", "erase"]),
  ),
  editableFields: z.array(z.string()).describe("If present, all that you may edit").optional(),
});
export type Abilities = z.infer<typeof Abilities>;

/** An editable field whose schema lists its values. */
export const Choice = z.object({
  field: z.string().describe("A JSON Pointer into the payload, from editableFields"),
  options: z.array(z.object({ value: Json, title: z.string().optional() })),
});
export type Choice = z.infer<typeof Choice>;

/** The round that a revision would open. */
export const RevisionPreview = Explanation.pick({ missing: true, warnings: true }).extend({
  policy: Id,
  status: Status,
  isReadable: z.boolean().describe("You could still read the review"),
  seats: z.array(Seat).describe("Yours in that round"),
});
export type RevisionPreview = z.infer<typeof RevisionPreview>;

export const Review = z
  .object({
    id: Id,
    version: z.string().describe("Changes whenever the review does; pass it as after to long-poll"),
    revision: z.int(),
    round: z.int(),
    digest: Digest,
    status: Status,
    execution: Execution,
    operation: Id,
    target: z.string().describe("Absent once erased").optional(),
    title: z.string().optional(),
    labels: Labels,
    proposer: Id,
    via: Id.optional(),
    author: Id,
    proposedAt: Time,
    openedAt: Time,
    openedBecause: z.string(),
    openedCause: Cause,
    awaitsAnswer: z.boolean().describe("A caller or a workflow would receive an answer").optional(),
    isUnattended: z
      .boolean()
      .describe("No caller is waiting for this open call. Only in responses to GET of one review")
      .optional(),
    decideBy: Time.optional(),
    updatedAt: Time,
    erased: z.boolean().optional(),
    flags: z.array(Flag),
    questions: z
      .array(z.object({ principal: Id, isOpen: z.boolean().describe("It has no reply yet") }))
      .describe("Those of a pending round"),
    explanation: Explanation,
    override: ShownDecision.extend({
      followUps: z.array(ShownDecision),
      missing: z
        .array(z.object({ roles: z.array(Id), count: z.int() }))
        .describe("The skipped seats that still owe a follow-up"),
    }).optional(),
    you: Abilities,
    choices: z.array(Choice).optional(),
    names: Names.optional(),
    display: Display.describe(
      "How the operation says to show it. Absent in brief lists",
    ).optional(),
    packet: Packet.nullable().describe("Null once its content is erased, and in brief lists"),
  })
  .meta({ id: "Review" });
export type Review = z.infer<typeof Review>;
