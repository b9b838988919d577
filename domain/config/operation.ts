import { z } from "zod";
import { findTargetPatternError } from "../target-pattern.ts";
import { ContextKeyTemplate, Duration, Expression, Id, Json, Pattern, Pointer } from "../values.ts";
import { Display } from "./display.ts";

const Scalar = z.union([z.string(), z.number(), z.boolean()]).meta({ title: "scalar" });

const Condition = z
  .strictObject({
    is: Scalar.optional().describe("The field equals this value."),
    oneOf: z.array(Scalar).min(1).optional().describe("The field equals one of these values."),
    atLeast: z.number().optional().describe("The field is a number, and at least this."),
    atMost: z.number().optional().describe("The field is a number, and at most this."),
    over: z.number().optional().describe("The field is a number greater than this."),
    under: z.number().optional().describe("The field is a number less than this."),
  })
  .refine(
    (comparisons) => Object.keys(comparisons).length > 0,
    "needs is, oneOf, atLeast, atMost, over or under",
  );
export type Condition = z.infer<typeof Condition>;

const Message = z.string().min(1).max(500);

const FieldConditions = z
  .record(Pointer, Condition)
  .refine((fields) => Object.keys(fields).length > 0, "needs at least one field");

const Budget = z.strictObject({
  sum: Expression.optional().describe(
    "The action's amount; without it, each action counts as 1. A negative or missing amount does not fit. Changing it resets the total.",
  ),
  groupBy: Expression.optional().describe(
    "A string or number, such as `proposer.id`. Each value has its own total, so do not group by a value that the proposer can invent. Changing it resets the totals.",
  ),
  limit: z
    .number()
    .positive()
    .max(1e14)
    .describe("The largest total. Changing it keeps the total so far."),
  period: Duration.describe(
    "An amount counts for this long after its round opens, and up to 1% longer.",
  ),
});

const Route = z
  .strictObject({
    target: Pattern.optional().describe("The route applies only to the targets that match."),
    when: z
      .union([Expression, FieldConditions], "must be an expression, or conditions by JSON Pointer")
      .optional()
      .describe(
        "The route applies only if this expression is true, or if every condition on the payload holds, as in `{ /amount: { atMost: 500 } }`.",
      ),
    budget: Budget.optional().describe(
      "Bounds what takes this route within a rolling period. Past the limit, the next route applies. It needs `use`.",
    ),
    use: Id.optional().describe(
      "The policy that reviews the action. A route has either `use` or `deny`.",
    ),
    deny: Message.optional().describe(
      "Refuses the proposal or revision with 403 `forbidden` and this message. Nothing is stored.",
    ),
  })
  .refine(({ use, deny }) => !use !== !deny, "needs either use or deny")
  .refine(({ budget, deny }) => !(budget && deny), {
    path: ["budget"],
    error: "needs use; to deny what exceeds it, put deny on the next route",
  });
export type Route = z.infer<typeof Route>;

const Routes = z
  .array(Route)
  .min(1, "needs at least one route")
  .superRefine((routes, context) => {
    routes.forEach((route, index) => {
      const isLast = index === routes.length - 1;
      if (isLast !== Boolean(route.target ?? route.when ?? route.budget)) return;
      const message = isLast
        ? `is the last route, so it must have no ${route.budget ? "budget" : "condition"}`
        : "has no condition, so the routes after it are never used";
      context.addIssue({ code: "custom", path: [index], message });
    });
  });

const Requirement = z.strictObject({
  key: ContextKeyTemplate.describe(
    "The context's key, which may contain `{target}` and the parts of `targetPattern`.",
  ),
  reason: z
    .string()
    .min(1)
    .max(2000)
    .optional()
    .describe("Why the context matters, for reviewers."),
  fields: z
    .array(Pointer)
    .min(1)
    .optional()
    .describe(
      "Only these fields of the facts are shown, and only a change to them opens a new round. A proposal is refused if one is absent.",
    ),
});
export type Requirement = z.infer<typeof Requirement>;

const TargetPattern = Pattern.superRefine((pattern, context) => {
  const message = findTargetPatternError(pattern);
  if (message) context.addIssue({ code: "custom", message });
}).meta({ title: "template" });

const ExclusiveTemplate = Pattern.regex(
  /\{\w+\}/,
  'must name a part of the target, as in "{service}"',
).meta({ title: "template" });

const Precondition = z.strictObject({
  context: ContextKeyTemplate.describe(
    "The key of a pushed or pulled context, which may contain `{target}` and the parts of `targetPattern`.",
  ),
  expression: Expression.describe(
    "It must be true. It reads that context as `facts.NAME`, and may read the other variables. The action also waits if the context has no facts, its source is unreadable or the expression fails.",
  ),
  message: Message.optional().describe("Shown while the expression is false."),
  overridable: z.boolean().optional().meta({
    description: "Whether an override passes this precondition.",
    default: false,
  }),
});

export const OperationDefinition = z.strictObject({
  policy: z
    .union([Id, Routes], "must name a policy, or list routes")
    .describe(
      "The name of a policy, or a list of routes. The first route whose conditions all hold is taken, and the last has none.",
    ),
  destination: Id.describe("The name of the destination that carries out the approved action."),
  targetPattern: TargetPattern.optional().describe(
    'The form of the target, as in `"{service}@{commit}"`; any other target gets 400. A part is never empty and ends at the first separator; the last takes the rest. Each part is a placeholder in context keys, in `exclusive` and in an `http` destination, and expressions read it in `targetParts`.',
  ),
  contexts: z
    .array(Pattern)
    .optional()
    .describe(
      "The keys of the contexts that a proposal may choose to depend on. The operation's proposers may read them.",
    ),
  requires: z
    .array(z.union([ContextKeyTemplate, Requirement]))
    .max(20)
    .optional()
    .describe(
      "The contexts that the server attaches to every review, and that a proposer can neither drop nor narrow. Reviewers judge their facts, so a change opens a new round. Expressions read them as `facts.NAME`.",
    ),
  schema: Json.optional().describe("A JSON Schema that the payload of every revision must fit."),
  display: Display.optional().describe("How to show the action. Changing it reopens no round."),
  exclusive: z
    .union([z.boolean(), ExclusiveTemplate], "must be true, false or a template")
    .optional()
    .meta({
      description:
        'While an action is `running` or `unknown`, those of all `exclusive` operations on the same target wait, first in, first out. `true` compares the whole target, and a template such as `"{service}"` a part of it. An identical action always waits.',
      default: false,
    }),
  preconditions: z
    .array(Precondition)
    .min(1)
    .max(20)
    .optional()
    .describe(
      "Conditions that an approved action waits for, such as the end of a freeze. They are checked at the claim and before every send. When their facts change, approvals stand.",
    ),
  ordering: z.enum(["approval", "none"]).optional().meta({
    description:
      "`approval`: sends to one target at one destination go one at a time, in the order of their approval. `none`: they may overlap and overtake each other. Claims for a `caller` destination are not ordered.",
    default: "approval",
  }),
  shareResults: z.boolean().optional().meta({
    description:
      "Whether everyone who may read a review sees its receipts and results. Otherwise only the proposer and operators do.",
    default: false,
  }),
  requireOnBehalfOf: z.boolean().optional().meta({
    description:
      "Whether the proposer must be a person, directly or through a service that relays for them.",
    default: false,
  }),
  replyTo: z
    .array(Pattern)
    .optional()
    .describe(
      "The IDs of the Temporal workflows that a proposal may ask to have signalled, as `awaitReview` does.",
    ),
});
export type OperationDefinition = z.infer<typeof OperationDefinition>;

export function listRoutes({ policy }: OperationDefinition): Route[] {
  return typeof policy === "string" ? [{ use: policy }] : policy;
}

/** The names of the policies that the operation's routes use. */
export function listPolicyNames(operation: OperationDefinition): string[] {
  return listRoutes(operation).flatMap(({ use }) => use ?? []);
}

export function listRequirements({ requires = [] }: OperationDefinition): Requirement[] {
  return requires.map((entry) => (typeof entry === "string" ? { key: entry } : entry));
}
