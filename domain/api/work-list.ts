import { z } from "zod";
import { Id, Time } from "../values.ts";
import { Cursor, createLimitSchema } from "./queries.ts";
import { Review } from "./review.ts";

export const TaskKind = z.enum(["unknown", "failed", "blocked", "unsent"]);
export type TaskKind = z.infer<typeof TaskKind>;

/** What an operator needs in order to act on a review. */
export const OperatorTask = z.object({
  kind: TaskKind,
  destination: Id,
  advice: z.string().describe("What to do"),
  lastSend: z.object({ at: Time, evidence: z.string().optional() }).optional(),
  lookAt: z.string().describe("Where to find out what happened").optional(),
  lookFor: z.string().describe("What identifies the operation there").optional(),
  lastLookup: z.object({ at: Time, finding: z.string() }).optional(),
  nextLookupAt: Time.optional(),
  settlementWarning: z
    .string()
    .describe("Why to be careful about settling it as failed")
    .optional(),
});
export type OperatorTask = z.infer<typeof OperatorTask>;

export const WorkItem = z.object({
  review: Review.describe("Brief"),
  task: OperatorTask.describe("Absent if the review needs no operator").optional(),
});
export type WorkItem = z.infer<typeof WorkItem>;

export const WorkListQuery = z.strictObject({
  kind: TaskKind.optional(),
  after: Cursor.optional(),
  limit: createLimitSchema(20, 100),
});
export type WorkListQuery = z.infer<typeof WorkListQuery>;

export const WorkList = z.object({
  counts: z.record(TaskKind, z.int()).describe("Of the whole list, whatever the query"),
  items: z.array(WorkItem.required()).describe("Oldest first"),
  next: Cursor.nullable().describe("Pass it as after. A page may be short while this is not null"),
  operations: z.array(Id).describe("The operations that you operate"),
});
export type WorkList = z.infer<typeof WorkList>;
