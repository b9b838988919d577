import { z } from "zod";
import { Id, Time } from "../values.ts";
import { Names } from "./review.ts";

export const PausedOperation = z.union([z.literal("*"), Id], "must be an operation's name, or *");

const PauseReason = z.string().max(1000).regex(/\S/, "must not be blank");

export const PauseRequest = z.strictObject({ reason: PauseReason });
export const ResumeRequest = PauseRequest.partial();

/** While it is in force, no action of `operation` is claimed or sent. */
export const Pause = z.object({
  operation: z.string().describe("* is every operation"),
  cause: z
    .enum(["operator", "restore"])
    .describe("Only `countersign after-restore --halt` ends the pause of a restore"),
  principal: z.string().optional(),
  reason: z.string().optional(),
  pausedAt: Time,
  names: Names.optional(),
});
export type Pause = z.infer<typeof Pause>;

export const PauseList = z.object({
  pauses: z.array(Pause).describe("The pauses in force for the operations that you operate"),
});
export type PauseList = z.infer<typeof PauseList>;
