import { hash } from "node:crypto";
import type { Call } from "../api/call.ts";
import type { Proposal, Revision } from "../api/requests.ts";
import type { Review } from "../api/review.ts";
import { toCanonicalJson } from "../digest.ts";
import { formatDerivedId, formatFingerprint } from "./fingerprint.ts";

/** Names what the caller last asked for. An edit keeps it, so asking again does not undo the edit. */
const requestLabel = "countersign.request";

/** A call, without the fields that only steer one request. */
export type CallProposal = Omit<Proposal, "id"> & { labels: Record<typeof requestLabel, string> };

function computeFingerprint(value: unknown): string {
  const { buffer, byteOffset } = hash("sha256", toCanonicalJson(value), "buffer");
  return formatFingerprint(new DataView(buffer, byteOffset));
}

export function buildCallProposal(call: Call): CallProposal {
  const { id, attemptId, again, wait, identity, inspect, after, ...proposal } = call;
  const { operation, target, payload, attachments, onBehalfOf } = proposal;
  const fingerprint = computeFingerprint({ operation, target, payload, attachments, onBehalfOf });
  return { ...proposal, labels: { ...proposal.labels, [requestLabel]: fingerprint } };
}

/** The same for every repeat of `call`. */
export function deriveCallKey(sender: string, call: Call): string {
  const { operation, onBehalfOf, target, identity, payload } = call;
  const fingerprint = computeFingerprint([sender, onBehalfOf, target, identity ?? payload]);
  return formatDerivedId(operation, fingerprint);
}

/** The values that identify one attempt. An `attemptId` that is reused for another call is another attempt. */
export function listAttemptFields(
  { attemptId, id, again }: Call,
  { labels }: CallProposal,
): unknown[] {
  return [attemptId, id, again, labels[requestLabel]];
}

/** Whether a call opened the review, so that only a repeat of that call runs its action. */
export function isCallReview({ labels, awaitsAnswer }: Review): boolean {
  return Boolean(awaitsAnswer) && requestLabel in labels;
}

/** Whether `review` was last proposed or revised for this request, whatever reviewers have edited since. */
export function isSameRequest(review: Review, call: Call, proposal: CallProposal): boolean {
  const label = review.labels[requestLabel];
  // An erasure or new labels take the label, but an ID that is derived from the whole action still names it.
  if (label === undefined) return call.id === undefined && call.identity === undefined;
  return label === proposal.labels[requestLabel];
}

/** Replaces all of the review's content with `proposal`. */
export function buildCallRevision(review: Review, proposal: CallProposal, id: string): Revision {
  const cleared = { title: null, description: null, notBefore: null, notAfter: null, contexts: [] };
  // An empty list in place of no list would be a change, over which no approval carries.
  const attachments = review.packet?.action.attachments && { attachments: [] };
  const given = Object.entries(proposal).filter(([, value]) => value !== undefined);
  return { ...cleared, ...attachments, ...Object.fromEntries(given), id, digest: review.digest };
}
