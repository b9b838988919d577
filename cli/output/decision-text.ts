import type { Choice, Explanation, Packet, Review, ShownDecision } from "../../client/index.ts";
import type { Assignment } from "../../domain/policy/stored-reviewers.ts";
import { formatOption } from "../../domain/presentation/choices.ts";
import { formatHeading, formatRow, formatTimestamp, formatUserText } from "./layout.ts";
import { sanitizeLine } from "./terminal.ts";

export function formatPolicy(policy: Packet["policy"]): string {
  const rules = (policy.stages ?? [policy]).map(({ rule, need, roles }) =>
    [rule, need, roles && `(${roles.join(", ")})`].filter(Boolean).join(" "),
  );
  return `${policy.name}: ${rules.join(", then ")}`;
}

export function formatAssignment({ assignees = {}, excludedReviewers }: Assignment): string[] {
  const formatNames = (names: string[]): string => names.map(sanitizeLine).join(", ") || "nobody";
  return [
    ...formatRow(
      "assignees",
      Object.entries(assignees).map(([role, names]) => `${role}: ${formatNames(names)}`),
    ),
    ...formatRow("excluded", excludedReviewers && formatNames(excludedReviewers)),
  ];
}

export function formatOverride(override: Review["override"]): string[] {
  if (!override) return [];
  return [
    ...formatHeading("Emergency override"),
    ...formatRow("override", formatDecision(override)),
    ...override.followUps.flatMap((followUp) => {
      const [attribution, ...reasonLines] = formatDecision(followUp);
      return formatRow("follow-up", [`${followUp.verdict} by ${attribution}`, ...reasonLines]);
    }),
    ...formatMissingSeats(override.missing.map((seat) => ({ ...seat, candidates: [] }))),
  ];
}

export function formatPreconditions(preconditions: Explanation["preconditions"] = []): string[] {
  return preconditions.flatMap(({ context, expression, status, why }) =>
    formatRow(
      "precondition",
      [`${status}: ${expression} on ${context}`, ...(why ? [why] : [])].map(sanitizeLine),
      status === "met" ? undefined : "yellow",
    ),
  );
}

export function formatMissingSeats(missing: Explanation["missing"]): string[] {
  return missing.flatMap(({ roles, count, candidates }) => {
    const candidatesSuffix = candidates.length > 0 ? `, from ${candidates.join(" or ")}` : "";
    return formatRow(
      "missing",
      `${count > 1 ? `${count} of ` : ""}${roles.join(" or ")}${candidatesSuffix}`,
      "yellow",
    );
  });
}

export function formatEditRules(
  policy: Packet["policy"] | undefined,
  choices: Choice[] = [],
): string[] {
  const fields = policy?.editableFields;
  return [
    ...formatRow("editable", fields && sanitizeLine(fields.join(", ") || "nothing")),
    ...choices.flatMap(({ field, options }) =>
      formatRow("choice", sanitizeLine(`${field}: ${options.map(formatOption).join(", ")}`)),
    ),
  ];
}

export function formatDecisions({ explanation, packet, choices }: Review): string[] {
  const { counted, notCounted, missing, stage, route, editors } = explanation;
  return [
    ...formatHeading("Decisions"),
    ...formatRow("route", route && sanitizeLine(route.summary)),
    ...formatRow("policy", packet?.policy && formatPolicy(packet.policy)),
    ...formatAssignment(packet ?? {}),
    ...formatEditRules(packet?.policy, choices),
    ...formatRow("edited by", editors.join(", ") || undefined),
    ...formatRow("stage", stage && `${stage.number} of ${stage.of}`),
    ...counted.flatMap((decision) => formatRow(decision.verdict, formatDecision(decision))),
    ...formatMissingSeats(missing),
    ...notCounted.flatMap((decision) => {
      const [attribution, ...reasonLines] = formatDecision({ ...decision, lapsesAt: undefined });
      const summary = `${decision.override ? "override" : decision.verdict} in round ${decision.round} by ${attribution}`;
      return formatRow("not counted", [summary, ...reasonLines, sanitizeLine(decision.why)], "dim");
    }),
  ];
}

export function formatDecision(decision: ShownDecision): string[] {
  const { principal, role, via, provenance, decidedAt, carried, lapsesAt } = decision;
  const notes = [
    `${principal} as ${role}`,
    decision.delegation && `for ${decision.delegation.delegator}`,
    via && `through ${via}`,
    decision.channel && "through Slack",
    provenance !== "human" && provenance,
    formatTimestamp(decidedAt),
    carried && `carried from round ${decision.round} by ${carried}`,
    lapsesAt && `lapses ${formatTimestamp(lapsesAt)}`,
  ];
  return [notes.filter(Boolean).join(", "), ...formatUserText(decision.reason)];
}
