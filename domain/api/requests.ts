import { z } from "zod";
import { Provenance, Verdict } from "../policy/verdict.ts";
import { Alias, ContextKey, Digest, Id, Json, Pointer, Time } from "../values.ts";

const Text = z.string().max(100_000);
const NonBlankText = Text.regex(/\S/, "must not be blank");
const CommandId = Id.describe("Idempotency key: makes the request safe to retry");
const OnBehalfOf = Alias.describe(
  "For a relay: the ID, alias or email address of the person that it acts for",
).optional();

export const Action = z.strictObject({
  operation: Id.describe("An operation of the configuration"),
  target: z.string().max(2000).describe("What the action is done to"),
  payload: Json.describe("The action's content"),
});
export type Action = z.infer<typeof Action>;

const Attachment = z
  .strictObject({
    name: z.string().min(1).max(1000).describe("The name that reviewers see"),
    text: z.string().describe("Shown to reviewers, in place of `url` and `sha256`").optional(),
    url: z
      .url({ protocol: /^https?$/, error: "must be an http or https URL" })
      .max(4000)
      .optional()
      .describe("A link, which Countersign neither fetches nor checks"),
    sha256: z
      .string()
      .regex(/^[0-9a-f]{64}$/, "must be 64 lower-case hex digits")
      .optional()
      .describe("The linked file's hash, in hex"),
  })
  .refine(
    ({ text, url, sha256 }) => (text === undefined ? url && sha256 : !url && !sha256),
    "must have either text, or url and sha256",
  );

/** The action as reviewers see it. */
const DescribedAction = Action.extend({
  title: z.string().max(1000).optional().describe("One line for reviewers"),
  description: Text.optional().describe("A longer text for reviewers"),
  attachments: z
    .array(Attachment)
    .max(100)
    .optional()
    .describe("Each has either `text`, or `url` and `sha256`"),
  notBefore: Time.optional().describe("The earliest time at which the action may run"),
  notAfter: Time.optional().describe("The time at which an unclaimed round expires"),
});

export const Dependency = z.strictObject({
  key: ContextKey.describe(
    "A context that the operation lists under `contexts`. It must have facts",
  ),
  reason: z.string().min(1).max(2000).describe("Why it matters, for reviewers"),
  fields: z
    .array(Pointer)
    .min(1)
    .max(100)
    .optional()
    .describe(
      "Only these fields enter the packet, and only a change to them reopens the review. Each must be present",
    ),
});
export type Dependency = z.infer<typeof Dependency>;

export const Labels = z
  .record(Id, z.string().max(500))
  .refine((labels) => Object.keys(labels).length <= 20, "may hold at most 20 labels");

const ReplyTo = z.strictObject({
  workflowId: z
    .string()
    .regex(/^\P{Cc}{1,255}$/u, "must be 1 to 255 printable characters")
    .describe("It must match the operation's `replyTo`"),
  namespace: z
    .string()
    .optional()
    .describe("If given, it must be Countersign's own Temporal namespace"),
});

export const Proposal = z.strictObject({
  id: Id.describe("The review's ID. Repeating the proposal under it joins the review"),
  ...DescribedAction.shape,
  contexts: z
    .array(
      Dependency.extend({
        revision: z
          .int()
          .min(1)
          .optional()
          .describe(
            "The revision that the proposer used. If it is no longer current, the proposal is refused as `stale`",
          ),
      }),
    )
    .max(20)
    .optional()
    .describe("The facts that the proposal depends on, besides those that the operation requires"),
  labels: Labels.optional().describe(
    "Up to 20 values to find the review by. They are not part of the packet",
  ),
  replyTo: ReplyTo.optional().describe(
    "The Temporal workflow to signal when the review has a result",
  ),
  onBehalfOf: OnBehalfOf,
});
export type Proposal = z.infer<typeof Proposal>;

const { title, description, notBefore, notAfter } = DescribedAction.shape;

export const Revision = Proposal.omit({ replyTo: true })
  .partial()
  .extend({
    id: CommandId,
    digest: Digest.describe("The digest that the edit is based on"),
    title: title.nullable(),
    description: description.nullable(),
    notBefore: notBefore.nullable(),
    notAfter: notAfter.nullable(),
    reason: NonBlankText.describe("Explains the edit; recorded as a comment").optional(),
  });
export type Revision = z.infer<typeof Revision>;

export const Decision = z.strictObject({
  id: CommandId,
  digest: Digest.describe("The digest of the packet that was reviewed"),
  role: Id.describe("The role in which the sender decides"),
  verdict: Verdict.describe("The decision"),
  reason: Text.optional().describe("The reason; for `ask`, the question; for `answer`, the answer"),
  provenance: Provenance.optional().describe(
    "By default `human` for a human, and always `automated` for an agent or a service",
  ),
  payload: Json.describe("With `approve`: edit to this payload, and approve the result").optional(),
  unlessLast: z
    .boolean()
    .describe("Refuse an approval that would complete the policy, with the code `changed`")
    .optional(),
  onBehalfOf: OnBehalfOf,
});
export type Decision = z.infer<typeof Decision>;

export const Override = z.strictObject({ id: CommandId, digest: Digest, reason: NonBlankText });
export type Override = z.infer<typeof Override>;

export const Comment = z.strictObject({ id: CommandId, text: NonBlankText });
export type Comment = z.infer<typeof Comment>;

/** The body of a withdrawal, a retry, a reconciliation or an erasure. */
export const Instruction = z.strictObject({ id: CommandId, reason: Text.optional() });
export type Instruction = z.infer<typeof Instruction>;

export const Claim = z.strictObject({
  id: Id.describe("Random for each execution attempt"),
  ...Action.shape,
});
export type Claim = z.infer<typeof Claim>;

export const Lease = z.object({ operationId: z.string(), leaseEndsAt: Time });
export type Lease = z.infer<typeof Lease>;

export const Heartbeat = z.strictObject({ id: Id.optional(), operationId: z.uuid().optional() });
export type Heartbeat = z.infer<typeof Heartbeat>;

export const Outcome = z.strictObject({
  id: CommandId,
  operationId: z.uuid(),
  status: z
    .enum(["succeeded", "failed", "incomplete", "unknown"])
    .describe(
      "failed: the action had no effect; incomplete: it has ended, and some effects may remain",
    ),
  evidence: Json.optional(),
});
export type Outcome = z.infer<typeof Outcome>;

export const Settlement = z.strictObject({
  id: CommandId,
  operationId: z.uuid().optional(),
  status: z.enum(["succeeded", "failed", "incomplete"]),
  evidence: Json.refine(
    (evidence) => !/^(null|\{\}|\[\]|"\s*")$/.test(JSON.stringify(evidence)),
    "must say how you know",
  ),
});
export type Settlement = z.infer<typeof Settlement>;
