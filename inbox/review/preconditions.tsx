import type { ReactNode } from "react";
import type { Explanation } from "../../client/index.ts";
import { Card } from "../components/card.tsx";
import { IconListItem } from "../components/icon-list-item.tsx";
import { createFragment, InlineText } from "../content/text.tsx";
import type { ReviewWithPacket } from "./types.ts";

type Precondition = NonNullable<Explanation["preconditions"]>[number];

const statusStyles = {
  met: ["Met", "success", "check"],
  unmet: ["Not met", "warning", "clock"],
  overridden: ["Overridden", "warning", "stop"],
} as const;

/** Lists the conditions for sending, with their current state. */
export function Preconditions({ review }: { review: ReviewWithPacket }): ReactNode {
  const { preconditions } = review.explanation;
  if (!preconditions) return null;
  return (
    <Card title="Conditions for running">
      <div className="card-body stack compact">
        <p className="caption">
          Once approved, it waits until these are met. Approvals stand meanwhile.
        </p>
        <ul className="reviewer-list">{createFragment(preconditions.map(renderPrecondition))}</ul>
      </div>
    </Card>
  );
}

function renderPrecondition({ context, expression, status, why }: Precondition): ReactNode {
  const [label, tone, icon] = statusStyles[status];
  return (
    <IconListItem tone={tone} icon={icon}>
      <b>{label}</b>: <InlineText text={context} />
      {why && (
        <p>
          <InlineText text={why} />
        </p>
      )}
      <p className="caption">
        <code>
          <InlineText text={expression} />
        </code>
      </p>
    </IconListItem>
  );
}
