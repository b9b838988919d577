import { z } from "zod";
import { Delegation } from "../policy/stored-reviewers.ts";
import { Alias, Id, Time } from "../values.ts";

export const DelegationRequest = z.strictObject({
  delegator: Alias.describe("Whose decisions: an ID, alias or email address"),
  delegate: Alias.describe("Who may make them: an ID, alias or email address"),
  from: Time.describe("By default, now").optional(),
  until: Time,
  review: Id.describe("By default, every review").optional(),
});
export type DelegationRequest = z.infer<typeof DelegationRequest>;

export const DelegationResult = Delegation.extend({ warnings: z.array(z.string()) });
export type DelegationResult = z.infer<typeof DelegationResult>;
