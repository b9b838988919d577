import type { ReactNode } from "react";
import type { Review } from "../../client/index.ts";
import { InlineText } from "../content/text.tsx";
import { DelegationButton } from "../delegations/delegation-button.tsx";
import { HistoryLinks } from "../history/history-links.tsx";
import { createWithdrawal } from "../operations/operator-controls.tsx";
import { getFilterPath, Link } from "../shell/router.tsx";
import { DescriptionItem } from "./action.tsx";
import { ConfirmButton } from "./confirm-button.tsx";
import { WorkflowLink } from "./execution.tsx";
import { OverrideButton } from "./override.tsx";
import type { ReviewWithPacket } from "./types.ts";

/** Labels, identifiers and secondary controls. None is needed for a decision. */
export function ReviewMetadata({
  review,
  snapshot,
}: {
  review: Review;
  snapshot: ReviewWithPacket;
}): ReactNode {
  const { id, labels, you, execution } = review;
  // The adapters store internal metadata in `countersign.*` labels.
  const proposerLabels = Object.entries(labels).filter(
    ([name]) => !name.startsWith("countersign."),
  );
  return (
    <div className="review-metadata stack compact">
      <div className="toolbar">
        {proposerLabels.map(([name, value]) => (
          <Link key={name} className="tag" href={getFilterPath("label", `${name}=${value}`)}>
            {name}: <InlineText text={value} />
          </Link>
        ))}
      </div>
      <details>
        <summary>For the record</summary>
        <dl className="stack compact">
          <DescriptionItem name="Review">
            <code>{id}</code>
          </DescriptionItem>
          <DescriptionItem name="Policy">
            <code>{snapshot.packet.policy.name}</code>
          </DescriptionItem>
          <DescriptionItem name={`Digest of round ${snapshot.round}, which your decision names`}>
            <code>{snapshot.digest}</code>
          </DescriptionItem>
        </dl>
      </details>
      <HistoryLinks review={review} />
      <div className="toolbar">
        {execution.status === "none" && <WorkflowLink id={id} />}
        <DelegationButton review={review} />
        <OverrideButton review={review} snapshot={snapshot} />
        {you.may.includes("withdraw") && <ConfirmButton {...createWithdrawal(review)} />}
      </div>
    </div>
  );
}
