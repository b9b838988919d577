import { z } from "zod";
import { Verdict } from "../policy/verdict.ts";
import { Duration, getOwnValue, Id, Pattern, Pointer, parseDurationMs } from "../values.ts";
import { checkReviewerRules, ReviewerRules } from "./reviewer-rules.ts";

const Count = z.int().min(1, "must be at least 1").max(100);

const ruleDescription =
  "`everyone`: every role must approve, and one rejection ends the round. `first`: the first approval or rejection in any role decides. `all-respond`: as `everyone`, but a rejection waits until every role has responded. `quorum`: `need` different people in any of the roles must approve.";

const Stage = z.strictObject({
  rule: z.enum(["everyone", "first", "all-respond", "quorum"]).describe(ruleDescription),
  roles: z
    .array(Id)
    .min(1, "needs at least one role")
    .max(50)
    .describe("The roles that decide. Required with every rule but `none`."),
  seats: z
    .record(Id, Count)
    .optional()
    .describe(
      "For `everyone` and `all-respond`: how many people each role needs, as in `{ facts: 2 }`. A role that is not listed needs one.",
    ),
  need: Count.optional().describe(
    "How many approvals a `quorum` needs. Required for that rule, and refused for the others.",
  ),
  endsAtRejections: Count.optional().meta({
    description:
      "How many people's rejections end a `quorum`. A rejection also replaces its author's approval in that stage.",
    default: 1,
  }),
  automated: z
    .array(Id)
    .optional()
    .describe(
      "The roles whose seats an agent or a service may fill. In other roles its decision is recorded and not counted.",
    ),
  escalate: z
    .strictObject({
      after: Duration.describe(
        "The delay from the start of the stage's turn. It must be shorter than `decideWithin`. An open round keeps the delay that it opened with.",
      ),
      to: Id.describe(
        "A role that is not in `roles`. Each of its holders may then fill one open seat, or reject.",
      ),
    })
    .optional()
    .describe("Lets another role decide after a delay."),
});
export type Stage = z.infer<typeof Stage>;

const Scope = z.strictObject({
  fields: z.array(Pointer).optional().describe("The payload fields that the role judges."),
  contexts: z.array(Pattern).optional().describe("The keys of the contexts that the role judges."),
});
export type Scope = z.infer<typeof Scope>;

/** Applies no defaults, because a policy is copied into the packet verbatim. */
const PolicyFields = z.strictObject({
  ...Stage.partial().shape,
  rule: z
    .enum([...Stage.shape.rule.options, "none"])
    .optional()
    .describe(
      `${ruleDescription} \`none\`: approved at once, and still recorded and run once; it takes no other key. Required unless the policy has \`stages\`.`,
    ),
  stages: z
    .array(Stage)
    .min(1, "needs at least one stage")
    .max(20)
    .optional()
    .describe(
      "Rules that apply in order; a decision before its stage's turn is refused. Each stage takes `rule`, `roles`, `seats`, `need`, `endsAtRejections`, `automated` and `escalate`, which the policy itself then omits.",
    ),
  ...ReviewerRules.shape,
  proposerMayApprove: z.boolean().optional().meta({
    description: "Whether the proposer may approve.",
    default: false,
  }),
  editorMayApprove: z.boolean().optional().meta({
    description:
      "Whether someone may approve an action that still contains their edit, however many revisions followed. Editing and approving in one step needs it.",
    default: false,
  }),
  editableFields: z
    .array(Pointer)
    .max(100)
    .optional()
    .describe(
      "All that anyone but the proposer may edit; without this key, everything. A pointer covers the payload below it, and `*` is any key or index. The target, title, times, attachments, contexts and labels are then the proposer's alone. A field whose schema has an `enum`, or a `oneOf` of titled `const` values, is offered as named choices. `check` and `apply` warn of a pointer that the schema does not allow.",
    ),
  onePersonMayFillSeveralRoles: z.boolean().optional().meta({
    description:
      "Whether one person may approve in several roles. Otherwise a person fills one seat across all stages.",
    default: false,
  }),
  requireReason: z
    .array(Verdict)
    .optional()
    .describe("The verdicts that need a reason, as in `[reject]`."),
  slackDecisions: z.boolean().optional().meta({
    description:
      "Whether reviewers get the action in a `slack-app` channel and decide there. This copies actions and facts to Slack, and trusts Slack to say who pressed a button. Changing it reopens no round.",
    default: false,
  }),
  decideWithin: Duration.optional().describe(
    "A round that is still pending after this long expires. Without it, a round waits indefinitely.",
  ),
  approvalLasts: Duration.optional().describe(
    "An approval that is older than this no longer counts. Without it, approvals do not lapse.",
  ),
  carry: z
    .union(
      [z.literal("latest-change"), z.record(Id, Scope)],
      "must be latest-change, or a scope for each role",
    )
    .optional()
    .describe(
      "Which approvals a new round keeps; without this key, none. `latest-change`: an edit keeps all, and someone other than its author must approve the new revision; changed facts keep none. A scope for each role: a role stays approved if only what other roles judge has changed. Roles that share seats, as under `first` and `quorum`, cannot have scopes.",
    ),
});
export type Policy = z.infer<typeof PolicyFields>;

/** The part of `policy` that a packet stores. The rest is read from the current configuration. */
export function omitChannelOptions({ slackDecisions: _, ...rules }: Policy): Policy {
  return rules;
}

export function listStages(policy: Policy): Stage[] {
  return policy.stages ?? (policy.rule === "none" ? [] : [policy as Stage]);
}

/** Lists every role that the policy references, including escalation roles. */
export function listRoles(policy: Policy): string[] {
  const roles = listStages(policy).flatMap(({ roles, escalate }) => [...roles, escalate?.to ?? []]);
  return [...new Set(roles.flat())];
}

/** Whether the stage's roles share one pool of seats, instead of each role having its own. */
export function hasPooledSeats(stage: Stage): boolean {
  return stage.rule === "first" || stage.rule === "quorum";
}

/** The seats of a stage that has no decisions yet. */
export function listStageSeats(stage: Stage): { roles: string[]; count: number }[] {
  return hasPooledSeats(stage)
    ? [{ roles: stage.roles, count: stage.need ?? 1 }]
    : stage.roles.map((role) => ({ roles: [role], count: getOwnValue(stage.seats, role) ?? 1 }));
}

type AddIssue = (path: PropertyKey[], message: string) => void;

export const Policy = PolicyFields.superRefine((policy, context) => {
  const addIssue: AddIssue = (path, message) => context.addIssue({ code: "custom", path, message });
  if (policy.stages) {
    for (const key of Object.keys(Stage.shape)) {
      if (key in policy) addIssue([key], "belongs inside a stage when the policy has stages");
    }
  } else if (policy.rule === undefined) {
    return addIssue(["rule"], "is required, unless the policy has stages");
  } else if (policy.rule === "none") {
    for (const key of Object.keys(policy)) {
      if (key !== "rule") addIssue([key], "has no meaning under the rule none");
    }
    return;
  } else if (!policy.roles) {
    return addIssue(["roles"], "is required");
  }
  listStages(policy).forEach((stage, index) => {
    const stagePath = policy.stages ? ["stages", index] : [];
    checkStage(stage, policy, (path, message) => addIssue([...stagePath, ...path], message));
  });
  if (typeof policy.carry === "object") checkScopes(policy.carry, policy, addIssue);
  checkReviewerRules(
    policy,
    listRoles(policy),
    listStages(policy).flatMap(listStageSeats),
    addIssue,
  );
});

function checkStage(stage: Stage, policy: Policy, addIssue: AddIssue): void {
  const { rule, roles, seats, escalate } = stage;
  if (new Set(roles).size < roles.length) addIssue(["roles"], "names a role twice; use seats");
  if (rule === "quorum" && !stage.need) addIssue(["need"], "is required for a quorum");
  for (const key of ["need", "endsAtRejections"] as const) {
    if (rule !== "quorum" && stage[key]) addIssue([key], "is only for a quorum");
  }
  if (seats && hasPooledSeats(stage)) addIssue(["seats"], "is only for everyone and all-respond");
  for (const [key, referencedRoles] of [
    ["seats", Object.keys(seats ?? {})],
    ["automated", stage.automated ?? []],
  ] as const) {
    const unknownRole = referencedRoles.find((role) => !roles.includes(role));
    if (unknownRole) addIssue([key], `names ${unknownRole}, which is not among the roles`);
  }
  if (!escalate) return;
  if (roles.includes(escalate.to)) addIssue(["escalate", "to"], "must be another role");
  if (
    policy.decideWithin &&
    parseDurationMs(escalate.after) >= parseDurationMs(policy.decideWithin)
  ) {
    addIssue(["escalate", "after"], "must be shorter than decideWithin, or it never happens");
  }
}

function checkScopes(scopes: Record<string, Scope>, policy: Policy, addIssue: AddIssue): void {
  for (const [role, scope] of Object.entries(scopes)) {
    const stages = listStages(policy).filter(({ roles }) => roles.includes(role));
    if (stages.length === 0) addIssue(["carry", role], "is not among the roles");
    if (!scope.fields?.length && !scope.contexts?.length) {
      addIssue(["carry", role], "must name the fields or contexts that the role judges");
    }
    if (stages.some((stage) => hasPooledSeats(stage) && stage.roles.length > 1)) {
      addIssue(
        ["carry", role],
        "shares its seats with other roles, so a change could be approved without its review",
      );
    }
  }
}
