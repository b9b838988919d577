import { z } from "zod";
import { StoredId, StoredTime } from "../stored-values.ts";

/** IDs, aliases or email addresses, as an expression gave them. */
export const StoredNames = z.array(z.string());

/** The results of the policy's `assignees` and `excludedReviewers` for one round. */
export const Assignment = z.object({
  assignees: z.record(StoredId, StoredNames).optional(),
  excludedReviewers: StoredNames.optional(),
  /** While there is one, the round cannot be approved or overridden. */
  reviewerErrors: z.array(z.object({ expression: z.string(), cause: z.string() })).optional(),
});
export type Assignment = z.infer<typeof Assignment>;

export const DelegationTerms = z.object({
  id: StoredId,
  delegator: StoredId,
  delegate: StoredId,
  from: StoredTime.optional(),
  until: StoredTime,
  review: StoredId.optional(),
  grantedBy: StoredId,
});

export const Delegation = DelegationTerms.extend({
  nonce: z.string().describe("Differs if a deleted delegation's ID is used again"),
});
export type Delegation = z.infer<typeof Delegation>;

/** The delegation that a decision relied on. */
export const RecordedDelegation = Delegation.extend({
  /** The one of the policy's `delegateRoles` that the delegate held. */
  delegateRole: StoredId,
  /** As `grants` and `names` of the decision, for the delegator. */
  grants: z.int(),
  names: StoredNames.optional(),
});
export type RecordedDelegation = z.infer<typeof RecordedDelegation>;
