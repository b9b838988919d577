import type { PolicyRules, Route } from "./model/rule-types.ts";
import { targetPatterns } from "./model/target-pattern.ts";
import type { Operation, Policy } from "./model/types.ts";
import type { Random } from "./random.ts";

export function generatePolicyRules(random: Random, { stages }: Policy): PolicyRules {
  if (stages.length === 0) return {};
  const [{ roles, rule, seats }] = stages;
  // One manager cannot fill several seats, so the configuration would be refused.
  const hasOneSeat = stages.length === 1 && rule !== "quorum" && !seats;
  const assignees =
    hasOneSeat && random.nextBoolean(0.4) ? "proposer.manager" : "facts.facts.owners";
  const assignedRole = random.pickOptional(0.5, roles[0]!);
  // An assigned role cannot be among `delegateRoles` or `override.roles`.
  const pickExtraRoles = () =>
    assignedRole !== "facts" && random.nextBoolean(0.5) ? ["facts"] : [];
  return {
    assignees: assignedRole ? { [assignedRole]: assignees } : undefined,
    excludedReviewers: random.pickOptional(0.4, "facts.facts.authors"),
    delegateRoles: random.pickOptional(0.75, ["deputy", ...pickExtraRoles()]),
    override: random.pickOptional(0.7, { roles: ["oncall", ...pickExtraRoles()] }),
    editableFields: random.pickOptional(0.4, ["/text", ...random.pickOne([[], ["/amount"]])]),
  };
}

const generateBudget = (random: Random) => ({
  ...random.pickOne([
    { limit: 1 },
    { limit: 2 },
    { limit: 500, sum: "payload.amount" },
    { limit: 1000, sum: "payload.amount" },
  ]),
  groupBy: random.pickOptional(0.3, "proposer.id"),
});

function generateRoutes(random: Random): Route[] {
  const smallCondition = random.pickOne([
    "payload.amount <= 500",
    "facts.facts.time != 2",
    { "/amount": { atMost: 500 } },
  ]);
  const routes: (Route | undefined)[] = [
    random.pickOptional(0.3, {
      when: "payload.amount + facts.facts.room > 502",
      deny: "Too much.",
    }),
    random.pickOne([
      { target: "b@*", use: "special" },
      { when: 'targetParts.service == "b"', use: "special" },
      { when: "facts.facts.time == 1", use: "special" },
      undefined,
    ]),
    {
      when: smallCondition,
      budget: random.pickOptional(0.75, generateBudget(random)),
      use: "small",
    },
    { use: "usual" },
  ];
  return routes.filter((route) => route !== undefined);
}

export function generateOperationRules(random: Random): Partial<Operation> {
  const preconditions = [
    random.pickOptional(0.5, { context: "freeze:all", expression: "!facts.freeze.active" }),
    random.pickOptional(0.25, { context: "live:a", expression: "facts.live.room != 1" }),
  ].flatMap((precondition) =>
    precondition ? { ...precondition, overridable: random.pickOptional(0.7, true) } : [],
  );
  return {
    requires: true,
    exclusive: random.pickOne([false, false, true, "{service}"]),
    routes: generateRoutes(random),
    targetPattern: targetPatterns[random.nextBoolean(0.8) ? 0 : 1],
    preconditions: preconditions.length > 0 ? preconditions : undefined,
    requireOnBehalfOf: random.pickOptional(0.15, true),
  };
}
