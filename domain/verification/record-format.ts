import { z } from "zod";
import { Content, Entry } from "../review/events.ts";
import { listPacketDigests } from "../review/packet.ts";
import { StoredDigest, StoredId, StoredTime } from "../stored-values.ts";
import { Json } from "../values.ts";

export const RecordKey = z
  .string()
  .regex(/^ed25519:[\w-]{43}$/, "must be ed25519: and 43 characters of base64url");

const Signature = z.string().regex(/^[\w-]{86}$/, "must be 86 characters of base64url");

/** The fields common to every document that the server signs. */
export const SignedDocument = z.object({
  format: z.literal(1),
  ledger: z.string(),
  exportedAt: StoredTime,
  signer: RecordKey,
  signature: Signature.describe("Ed25519, over the RFC 8785 form of all the other fields"),
});
export type SignedDocument = z.infer<typeof SignedDocument>;

/** Each event is signed too, so that the verifier can locate the first forged one. */
export const SignedEntry = Entry.extend({ signature: Signature.describe("Over the hash") });
export type SignedEntry = z.infer<typeof SignedEntry>;

/** A review's slice of the ledger: its chain, and the content that the chain references. */
export const ReviewRecord = SignedDocument.extend({
  review: StoredId,
  events: z.array(SignedEntry),
  contents: z.record(StoredDigest, Content),
  excerpts: z
    .record(StoredDigest, z.record(z.string(), Json))
    .describe("Of facts that reviewers saw only some fields of: those fields, by JSON Pointer"),
  erasures: z.array(Entry).describe("The events that erased facts which this review was shown"),
  resultsWithheld: z.literal(true).describe("The exporter may not read the results").optional(),
});
export type ReviewRecord = z.infer<typeof ReviewRecord>;

/** Lists the records that follow it in a stream. `after` and `next` link it to the adjacent pages. */
export const Manifest = SignedDocument.extend({
  exportedBy: StoredId,
  filter: z.record(z.string(), z.union([z.string(), z.array(z.string())]).optional()),
  after: z.string().nullable().describe("Null at the start of the stream"),
  next: z.string().nullable().describe("Pass it as after. Null at the end of the stream"),
  manifest: z.array(z.object({ review: StoredId, signature: Signature })),
});
export type Manifest = z.infer<typeof Manifest>;

export const RecordPage = z.object({ manifest: Manifest, records: z.array(ReviewRecord) });
export type RecordPage = z.infer<typeof RecordPage>;

/** Returns the digests of content that the review owns, which is deleted when the review is erased. */
export function listOwnedDigests({ event }: Pick<Entry, "event">): string[] {
  if (event.type === "round-opened") {
    const packetDigests = listPacketDigests({ ...event.outline, contexts: [] });
    return event.budgets ? [...packetDigests, event.budgets] : packetDigests;
  }
  if (event.type === "approval-carried" || event.type === "rejection-carried")
    return event.decision.content ? [event.decision.content] : [];
  return "content" in event && event.content ? [event.content] : [];
}
