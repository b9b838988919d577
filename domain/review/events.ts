import { z } from "zod";
import { hashJson } from "../digest.ts";
import { RoutingRecord } from "../policy/routing-record.ts";
import { DelegationTerms, RecordedDelegation, StoredNames } from "../policy/stored-reviewers.ts";
import { Provenance, Verdict } from "../policy/verdict.ts";
import { StoredDigest, StoredId, StoredTime } from "../stored-values.ts";
import { Json } from "../values.ts";
import { type ContentReader, PacketOutline } from "./packet.ts";
import {
  allowStoredText,
  InvalidationReason,
  OutcomeReason,
  RoundReason,
  StalenessReason,
} from "./reason.ts";

const Actor = z.object({
  principal: StoredId,
  /** The service that relayed for the principal. */
  via: StoredId.optional(),
});
export type Actor = z.infer<typeof Actor>;

export const RecordedDecision = Actor.extend({
  id: StoredId,
  digest: StoredDigest,
  round: z.int(),
  role: StoredId,
  stage: z.int(),
  verdict: Verdict,
  provenance: Provenance,
  decidedAt: StoredTime,
  /** The version of the principal's grants that the decision relied on. */
  grants: z.int(),
  viaGrants: z.int().optional(),
  /** The aliases and addresses by which the round's assignment names the principal. */
  names: StoredNames.optional(),
  delegation: RecordedDelegation.optional(),
  /** Set if the principal decided in Slack, which vouched for the user ID in their alias. */
  channel: z.literal("slack").optional(),
  /** Holds the `reason`, and the `signature` of a signed decision. */
  content: StoredDigest.optional(),
});
export type RecordedDecision = z.infer<typeof RecordedDecision>;

export const CarryRule = z.enum(["scope", "latest-change"]);
export type CarryRule = z.infer<typeof CarryRule>;

export const ObservationResult = z.enum([
  "applied",
  "incomplete",
  "accepted",
  "unsent",
  "refused",
  "unknown",
  "absent",
  "fenced",
]);
export type ObservationResult = z.infer<typeof ObservationResult>;

export const ObservationSource = z.enum(["send", "lookup", "fence", "claimant", "job"]);
export type ObservationSource = z.infer<typeof ObservationSource>;

function defineEvent<Type extends string, Shape extends z.ZodRawShape>(
  type: Type,
  shape: Shape,
): z.ZodObject<{ type: z.ZodLiteral<Type> } & Shape> {
  return z.object({ type: z.literal(type), ...shape });
}

const actor = Actor.shape;
const content = StoredDigest.optional();
const operationId = z.string();

/** Events hold IDs, digests and reason codes. User-written text is content, named by digest. */
export const ReviewEvent = z.discriminatedUnion("type", [
  defineEvent("proposed", {
    ...actor,
    replyTo: z.string().optional(),
    /** Both are set if the operation has `requireOnBehalfOf`. */
    requireOnBehalfOf: z.literal(true).optional(),
    senderKind: z.string().optional(),
    content: StoredDigest,
  }),
  defineEvent("revised", {
    ...actor,
    revision: z.int(),
    basedOn: StoredDigest,
    content: StoredDigest,
  }),
  defineEvent("relabeled", { ...actor, content: StoredDigest }),
  defineEvent("round-opened", {
    digest: StoredDigest,
    outline: PacketOutline,
    why: allowStoredText(RoundReason),
    content,
    /** The result of `getRoutingFingerprint` for the operation. */
    routingFingerprint: StoredDigest.optional(),
    /** The `hashLateSuccess` of an identical action that had succeeded before this round opened. */
    knownDuplicate: StoredDigest.optional(),
    routing: RoutingRecord.omit({ budgets: true }).optional(),
    /** The content with the routing's `budgets`, whose amounts come from payloads. */
    budgets: content,
    /** The principals whose edit is still in the action. */
    editors: z.array(StoredId).optional(),
  }),
  defineEvent("decided", {
    ...RecordedDecision.shape,
    notCounted: allowStoredText(InvalidationReason).optional(),
  }),
  defineEvent("approval-carried", { decision: RecordedDecision, rule: CarryRule }),
  /** `decision.stage` is the stage of its role in the new round. */
  defineEvent("rejection-carried", { decision: RecordedDecision }),
  defineEvent("approval-voided", {
    decision: StoredId,
    principal: StoredId,
    role: StoredId,
    cause: z.enum(["lapsed", "revoked"]),
    why: allowStoredText(InvalidationReason),
  }),
  defineEvent("overridden", {
    ...RecordedDecision.pick({ id: true, principal: true, digest: true, round: true }).shape,
    ...RecordedDecision.pick({ role: true, grants: true, names: true }).shape,
    /** Holds the `reason`. */
    content: StoredDigest,
  }),
  defineEvent("followed-up", RecordedDecision.shape),
  /** The awaited roles that the assignment leaves too few people for. Empty once that is fixed. */
  defineEvent("unfillable-roles-changed", { roles: z.array(StoredId) }),
  /** The round cannot continue until an operator acts. `cause` is the code of the reason. */
  defineEvent("blocked", { cause: z.string() }),
  defineEvent("escalated", { stage: z.int(), to: StoredId }),
  defineEvent("commented", { ...actor, content: StoredDigest }),
  defineEvent("status-changed", {
    status: z.enum(["pending", "approved", "rejected", "answered", "expired"]),
    round: z.int(),
  }),
  defineEvent("withdrawn", { ...actor, content }),
  defineEvent("claimed", {
    operationId,
    attempt: z.int(),
    digest: StoredDigest,
    /** The configuration that defines the destination for this operation ID. */
    configuration: StoredDigest,
    claimant: StoredId.optional(),
    /** The claim holds the target as well as the action. */
    exclusive: z.literal(true).optional(),
  }),
  /** `content` has the values that the round's preconditions saw. */
  defineEvent("send-started", { operationId, sendId: StoredId, content }),
  defineEvent("observed", {
    operationId,
    sendId: StoredId.optional(),
    source: ObservationSource,
    result: ObservationResult,
    content,
  }),
  defineEvent("outcome-changed", {
    operationId,
    status: z.enum(["running", "succeeded", "failed", "incomplete", "unknown"]),
    why: allowStoredText(OutcomeReason),
    settledBy: StoredId.optional(),
    content,
  }),
  defineEvent("change-noted", { why: allowStoredText(StalenessReason) }),
  defineEvent("retried", { ...actor, operationId, content }),
  defineEvent("superseded", { operationId, why: allowStoredText(OutcomeReason) }),
  defineEvent("erased", actor),
]);
export type ReviewEvent = z.infer<typeof ReviewEvent>;
export type EventOfType<Type extends ReviewEvent["type"]> = Extract<ReviewEvent, { type: Type }>;

/** The event's `routing` with its `budgets`, unless those were erased. */
export function readRouting(
  { routing, budgets }: EventOfType<"round-opened">,
  readContent?: ContentReader,
): RoutingRecord | undefined {
  const checks = budgets && (readContent?.(budgets) as RoutingRecord["budgets"]);
  return routing && checks ? { ...routing, budgets: checks } : routing;
}

/** Whether the event's content is a result from the destination or the claimant. */
export function hasResultContent(event: Entry["event"]): boolean {
  return event.type === "observed" || (event.type === "outcome-changed" && !event.settledBy);
}

const optionalActor = Actor.partial().shape;

/** Changes to reviews' inputs. `principal` is absent if Countersign itself made the change. */
export const AdministrationEvent = z.discriminatedUnion("type", [
  defineEvent("configuration-applied", {
    ...optionalActor,
    version: z.int(),
    content: StoredDigest,
  }),
  defineEvent("context-written", { ...optionalActor, revision: z.int(), content: StoredDigest }),
  defineEvent("context-deleted", { ...optionalActor, revision: z.int() }),
  defineEvent("context-erased", { ...optionalActor, before: z.int() }),
  defineEvent("grants-changed", { ...optionalActor, version: z.int(), content: StoredDigest }),
  defineEvent("delegation-granted", {
    ...optionalActor,
    ...DelegationTerms.omit({ grantedBy: true }).shape,
  }),
  defineEvent("delegation-revoked", { ...optionalActor, id: StoredId }),
  defineEvent("token-issued", { ...optionalActor, token: StoredId, purpose: z.string() }),
  defineEvent("sending-paused", { ...optionalActor, operation: z.string(), reason: z.string() }),
  defineEvent("sending-resumed", {
    ...optionalActor,
    operation: z.string(),
    reason: z.string().optional(),
  }),
  defineEvent("token-revoked", { ...optionalActor, token: StoredId }),
  defineEvent("key-added", { ...optionalActor, key: StoredId, content: StoredDigest }),
  defineEvent("key-revoked", { ...optionalActor, key: StoredId }),
  defineEvent("account-connected", { ...optionalActor, issuer: z.string(), subject: z.string() }),
  defineEvent("account-disconnected", {
    ...optionalActor,
    issuer: z.string(),
    subject: z.string(),
  }),
]);
export type AdministrationEvent = z.infer<typeof AdministrationEvent>;

/** An event on a hash chain. `hash` is the digest of the other fields. */
export const Entry = z.object({
  chain: z.string().describe("review/ID, context/KEY, principal/ID, pauses or configuration"),
  seq: z.int(),
  at: StoredTime,
  event: z.union([ReviewEvent, AdministrationEvent]),
  previous: StoredDigest.nullable(),
  hash: StoredDigest,
});
export type Entry = z.infer<typeof Entry>;

/** Salted, so that the digest that remains after an erasure cannot confirm a guess. */
export const Content = z.object({ salt: z.string(), value: Json });
export type Content = z.infer<typeof Content>;

export interface SealedContent {
  digest: string;
  text: string;
  value: Json;
}

/** `text` keeps the order of the keys in `value`. `digest` is of the canonical form, and ignores it. */
export function sealContent(value: Json, salt: string): SealedContent {
  return { digest: hashJson({ salt, value }), text: JSON.stringify({ salt, value }), value };
}
