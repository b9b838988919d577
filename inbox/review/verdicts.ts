import type { ShownDecision, Verdict } from "../../client/index.ts";
import type { StatusStyle } from "../components/badges.tsx";
import type { Wording } from "../components/person.tsx";

export const verdictStyles: Record<Verdict, StatusStyle> = {
  approve: ["approved", "success", "check"],
  reject: ["rejected", "error", "cross"],
  ask: ["asked for evidence", "info", "question"],
  answer: ["answered instead", "info", "comment"],
  retract: ["took back the approval", "neutral", "refresh"],
};

/** The text after the reviewer's name, such as "approved as copy, through chat". */
export function describeDecision(
  { verdict, role, via, channel, provenance, delegation, override }: ShownDecision,
  { formatPerson }: Wording,
): string {
  const provenanceSuffix = {
    human: "",
    "ai-assisted": " (AI-assisted)",
    automated: " (automated)",
  }[provenance];
  const delegatorSuffix = delegation ? `, for ${formatPerson(delegation.delegator)}` : "";
  const channelSuffix = channel ? ", through Slack" : "";
  return `${override ? "overrode it" : verdictStyles[verdict][0]} as ${role}${delegatorSuffix}${via ? `, through ${formatPerson(via)}` : ""}${channelSuffix}${provenanceSuffix}`;
}
