import { z } from "zod";
import { StoredDuration, StoredId } from "../stored-values.ts";
import { Verdict } from "./verdict.ts";

const StoredStage = z.strictObject({
  rule: z.enum(["everyone", "first", "all-respond", "quorum"]),
  roles: z.array(StoredId).min(1),
  seats: z.record(StoredId, z.int().positive()).optional(),
  need: z.int().positive().optional(),
  endsAtRejections: z.int().positive().optional(),
  automated: z.array(StoredId).optional(),
  escalate: z.strictObject({ after: StoredDuration, to: StoredId }).optional(),
});

const StoredScope = z.strictObject({
  fields: z.array(z.string()).optional(),
  contexts: z.array(z.string()).optional(),
});

/** A policy as a packet stores it: the keys of the configuration's `Policy`, without its limits. */
export const StoredPolicy = z.strictObject({
  ...StoredStage.partial().shape,
  name: StoredId,
  rule: z.enum([...StoredStage.shape.rule.options, "none"]).optional(),
  stages: z.array(StoredStage).min(1).optional(),
  assignees: z.record(StoredId, z.string()).optional(),
  excludedReviewers: z.string().optional(),
  delegateRoles: z.array(StoredId).optional(),
  override: z.strictObject({ roles: z.array(StoredId) }).optional(),
  proposerMayApprove: z.boolean().optional(),
  editorMayApprove: z.boolean().optional(),
  editableFields: z.array(z.string()).optional(),
  onePersonMayFillSeveralRoles: z.boolean().optional(),
  requireReason: z.array(Verdict).optional(),
  decideWithin: StoredDuration.optional(),
  approvalLasts: StoredDuration.optional(),
  carry: z.union([z.literal("latest-change"), z.record(StoredId, StoredScope)]).optional(),
});
export type StoredPolicy = z.infer<typeof StoredPolicy>;
