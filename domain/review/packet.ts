import { z } from "zod";
import { resolvePointer } from "../pointers.ts";
import { ProposerAttributes } from "../policy/proposer.ts";
import { StoredPolicy } from "../policy/stored-policy.ts";
import { Assignment } from "../policy/stored-reviewers.ts";
import { StoredContextKey, StoredDigest, StoredId, StoredTime } from "../stored-values.ts";
import { Json } from "../values.ts";

const StoredDestination = z.object({ name: StoredId, type: z.string(), fingerprint: StoredDigest });

/** It has `text`, or else `url` and `sha256`. */
const StoredAttachment = z.strictObject({
  name: z.string(),
  text: z.string().optional(),
  url: z.string().optional(),
  sha256: z.string().optional(),
});

const StoredAction = z.strictObject({
  operation: StoredId,
  target: z.string(),
  payload: Json,
  title: z.string().optional(),
  description: z.string().optional(),
  attachments: z.array(StoredAttachment).optional(),
  notBefore: StoredTime.optional(),
  notAfter: StoredTime.optional(),
});

const StoredDependency = z.strictObject({
  key: StoredContextKey,
  reason: z.string(),
  fields: z.array(z.string()).min(1).optional(),
});

const RoundDependency = StoredDependency.extend({
  revision: z.int(),
  factName: z.string().describe("Set if an expression reads it as facts.NAME").optional(),
  selfWrittenBy: z
    .array(StoredId)
    .describe("Set if only the proposer wrote these facts, so that no expression may use them")
    .optional(),
});

export const StoredPrecondition = z.object({
  key: StoredContextKey,
  factName: z.string(),
  fields: z
    .array(z.string())
    .describe("What the expression reads of the facts, if not all")
    .optional(),
  expression: z.string(),
  message: z.string().optional(),
  overridable: z.boolean().optional(),
});
export type StoredPrecondition = z.infer<typeof StoredPrecondition>;

/** What the operation's definition says about sending. A key that it does not use is absent. */
export const SendTerms = z.object({
  targetPattern: z.string().optional(),
  exclusive: z
    .string()
    .describe("The part of the target that one action holds at a time")
    .optional(),
  preconditions: z.array(StoredPrecondition).optional(),
});
export type SendTerms = z.infer<typeof SendTerms>;

export const StoredLabels = z.record(StoredId, z.string());

export const ExecutionStatus = z.enum([
  "none",
  "running",
  "succeeded",
  "failed",
  "incomplete",
  "unknown",
]);
export type ExecutionStatus = z.infer<typeof ExecutionStatus>;

/**
 * An execution of the same action, shown to reviewers before they approve another. For that of
 * another review, which they may not be allowed to read, it has only `status` and `at`.
 */
export const EarlierAttempt = z.object({
  review: StoredId.optional(),
  operationId: z.string().optional(),
  status: ExecutionStatus,
  at: StoredTime.optional(),
  settledBy: StoredId.optional(),
  evidence: Json.optional(),
});
export type EarlierAttempt = z.infer<typeof EarlierAttempt>;

export const Packet = z.object({
  format: z.literal(1),
  ledger: z.string(),
  review: StoredId,
  round: z.int(),
  revision: z.int(),
  proposer: StoredId,
  author: StoredId,
  action: StoredAction,
  contexts: z.array(
    RoundDependency.extend({
      facts: Json.describe("All the facts or, with fields, each field's value under its pointer"),
    }),
  ),
  policy: StoredPolicy,
  ...Assignment.shape,
  destination: StoredDestination,
  ...SendTerms.shape,
  earlier: z.array(EarlierAttempt).optional(),
  salt: z.string(),
});
export type Packet = z.infer<typeof Packet>;

/** The content of a revision. */
export const Draft = z.object({
  action: StoredAction,
  contexts: z.array(StoredDependency),
  labels: StoredLabels,
  /** The operation's `display.title`, filled in, for lists. It is not in the packet. */
  displayTitle: z.string().optional(),
  salt: z.string(),
});
export type Draft = z.infer<typeof Draft>;

/** A packet with digests in place of its content, as stored in the `round-opened` event. */
export const PacketOutline = z.object({
  round: z.int(),
  revision: z.int(),
  author: StoredId,
  draft: StoredDigest,
  operation: StoredId,
  notBefore: StoredTime.optional(),
  notAfter: StoredTime.optional(),
  /** `reason` is set only if the operation requires the context; otherwise the draft has it. */
  contexts: z.array(RoundDependency.partial({ reason: true }).extend({ facts: StoredDigest })),
  policy: StoredPolicy,
  /** The content with the round's `Assignment`, whose names come from facts. */
  assignment: StoredDigest.optional(),
  /** The `proposer` that the assignment's expressions read, if they read it. */
  assignedFor: ProposerAttributes.optional(),
  destination: StoredDestination,
  ...SendTerms.shape,
  earlier: StoredDigest.optional(),
});
export type PacketOutline = z.infer<typeof PacketOutline>;

/** Returns undefined for a digest whose content was erased. */
export type ContentReader = (digest: string) => Json | undefined;

export function listPacketDigests(outline: PacketOutline): string[] {
  const { draft, contexts, assignment, earlier } = outline;
  return [draft, ...contexts.map(({ facts }) => facts), assignment, earlier].filter(
    (digest) => digest !== undefined,
  );
}

/** Empty if the policy assigns and excludes nobody, or if the content was erased. */
export function readAssignment(
  { assignment }: PacketOutline,
  readContent?: ContentReader,
): Assignment {
  return (assignment && (readContent?.(assignment) as Assignment | undefined)) || {};
}

/** Identifies the result of `selectFacts` for one of an outline's contexts. */
export function getSelectionKey({ facts, fields }: { facts: string; fields?: string[] }): string {
  return JSON.stringify([facts, fields]);
}

/** Returns null if any content of `outline` was erased. `selections` are by `getSelectionKey`. */
export function assemblePacket(
  owner: Pick<Packet, "ledger" | "review" | "proposer">,
  outline: PacketOutline,
  readContent: ContentReader,
  selections: ReadonlyMap<string, Json | undefined> = new Map(),
): Packet | null {
  const contexts = outline.contexts.filter((context) => !selections.has(getSelectionKey(context)));
  if (
    listPacketDigests({ ...outline, contexts }).some((digest) => readContent(digest) === undefined)
  )
    return null;
  const draft = readContent(outline.draft) as Draft;
  const { round, revision, author, policy, destination } = outline;
  return {
    format: 1,
    ...owner,
    round,
    revision,
    author,
    action: draft.action,
    contexts: outline.contexts.map((context) => ({
      ...context,
      reason: context.reason ?? draft.contexts.find(({ key }) => key === context.key)?.reason ?? "",
      facts: contexts.includes(context)
        ? selectFacts(readContent(context.facts) as Json, context.fields)
        : (selections.get(getSelectionKey(context)) as Json),
    })),
    policy,
    ...readAssignment(outline, readContent),
    destination,
    ...SendTerms.parse(outline),
    ...(outline.earlier && { earlier: readContent(outline.earlier) as EarlierAttempt[] }),
    salt: draft.salt,
  };
}

/** All of `facts` or, with `fields`, the value of each field keyed by its JSON Pointer. */
export function selectFacts(facts: Json, fields: string[] | undefined): Json {
  if (!fields) return facts;
  const entries = fields.map((field) => [field, resolvePointer(facts, field)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}
