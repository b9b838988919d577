import { z } from "zod";
import { ContextVersion } from "../context-version.ts";
import { ContextKey, Id, Json, Time } from "../values.ts";

export const ContextWrite = z.strictObject({
  id: Id.describe("Makes a retry of a write without a version idempotent").optional(),
  facts: Json,
  version: ContextVersion.describe(
    "The source's own increasing number or time; a lower one is rejected",
  ).optional(),
});
export type ContextWrite = z.infer<typeof ContextWrite>;

export const Context = z.object({
  key: ContextKey,
  revision: z.int(),
  facts: Json,
  fields: z.array(z.string()).describe("The only fields that are stored, if not all").optional(),
  version: ContextVersion.optional(),
  isAmbiguous: z.boolean().describe("Two writes under the version disagree").optional(),
  readAt: Time.optional(),
  unreadable: z.string().optional(),
});
export type Context = z.infer<typeof Context>;

/** The latest state of a context. */
export interface ContextHead {
  revision: number;
  /** The digest of the facts' content; absent once the context is deleted. */
  facts?: string;
  /** Up to three principals that wrote these facts; absent if they were read from a source. */
  writers?: string[];
  /** The JSON Pointers that pulled facts were reduced to; absent if they are stored whole. */
  fields?: string[];
  version?: ContextVersion;
  /** Two writes under `version` disagree, so the current facts are unknown until a later write. */
  isAmbiguous?: true;
  /** Source reads are numbered as they start. This is the highest number issued. */
  lastStartedRead?: number;
  /** The number of the read that `facts` or `unreadable` came from. */
  lastRecordedRead?: number;
  /** The start time of that read, on its process's clock. It never orders reads. */
  readAt?: number;
  /** Why that read failed. Any participant of a review may see it, so it names no address. */
  unreadable?: string;
  /** The complete error of that read, for operators only. */
  readError?: string;
}
