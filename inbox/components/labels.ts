import type { Packet, Review } from "../../client/index.ts";
import { formatCount } from "../../domain/presentation/json.ts";

export { formatCount };

export function getReviewTitle({ title, id }: Pick<Review, "title" | "id">): string {
  return title?.trim() ? title : id;
}

/** Matches operation names that are verb phrases. Any other operation is labeled "run". */
const verbPhrasePattern =
  /^(publish|send|post|pay|refund|transfer|deploy|release|merge|create|update|delete|remove|cancel|grant|revoke|restart)( [a-z]+){0,2}$/;

/** The button label for the approval that completes the policy. It names the effect. */
export function getFinalApprovalLabel({ operation, notBefore }: Packet["action"]): string {
  if (notBefore && Date.parse(notBefore) > Date.now()) return "Approve and schedule";
  const words = operation.replace(/[._:-]/g, " ");
  return `Approve and ${verbPhrasePattern.test(words) ? words : "run"}`;
}

type Stage = Pick<Packet["policy"], "rule" | "roles" | "need" | "seats">;

function describeStage({ rule, roles = [], need, seats = {} }: Stage): string {
  const formatRoles = (type: "conjunction" | "disjunction"): string =>
    new Intl.ListFormat("en-GB", { type }).format(
      roles.map((role) => (Object.hasOwn(seats, role) ? `${seats[role]} of ${role}` : role)),
    );
  if (rule === "none") return "no reviewer";
  if (rule === "first") return `the first answer from ${formatRoles("disjunction")} decides`;
  if (rule === "quorum")
    return `${formatCount(need ?? 1, "approval")} from ${formatRoles("disjunction")}`;
  const allRespondSuffix = rule === "all-respond" ? ", once all have answered" : "";
  return `approval from ${formatRoles("conjunction")}${allRespondSuffix}`;
}

export function describeStages(policy: Stage & { stages?: Stage[] }): string {
  return (policy.stages ?? [policy]).map(describeStage).join("; then ");
}

export function describePolicy(policy: Packet["policy"]): string {
  return `Policy: ${describeStages(policy)}.`;
}
