import type { ReactNode } from "react";
import type { ExecutionStatus, Review, Status } from "../../client/index.ts";
import type { Tone } from "./feedback.tsx";
import { Icon, type IconName } from "./icon.tsx";

export type StatusStyle = [label: string, tone: Tone, icon: IconName];

export const decisionStyles: Record<Status, StatusStyle> = {
  pending: ["Pending", "warning", "clock"],
  stale: ["Stale", "warning", "refresh"],
  approved: ["Approved", "success", "check"],
  rejected: ["Rejected", "error", "cross"],
  answered: ["Answered", "info", "comment"],
  expired: ["Expired", "neutral", "clock"],
  withdrawn: ["Withdrawn", "neutral", "stop"],
};

export const executionStyles: Record<ExecutionStatus, StatusStyle> = {
  none: ["Not run", "neutral", "circle"],
  running: ["Running", "info", "send"],
  succeeded: ["Succeeded", "success", "send"],
  failed: ["Failed", "error", "warning"],
  incomplete: ["Incomplete", "error", "stop"],
  unknown: ["Outcome unknown", "unknown", "question"],
};

function Badge({
  kind,
  statusStyle: [label, tone, icon],
}: {
  kind: string;
  statusStyle: StatusStyle;
}): ReactNode {
  return (
    <span className={`badge ${kind.toLowerCase()} ${tone}`}>
      <Icon name={icon} />
      <span className="badge-kind">{kind}: </span>
      {label}
    </span>
  );
}

function getDecisionStyle({ status, override }: Review): StatusStyle {
  const [label] = decisionStyles[status];
  if (!override) return decisionStyles[status];
  return [status === "approved" ? "Overridden" : `${label}, overridden`, "error", "warning"];
}

/** Always shows both statuses: an approval does not imply a successful execution. */
export function Badges({ review }: { review: Review }): ReactNode {
  return (
    <span className="badges">
      <Badge kind="Decision" statusStyle={getDecisionStyle(review)} />
      <Badge kind="Execution" statusStyle={executionStyles[review.execution.status]} />
    </span>
  );
}
