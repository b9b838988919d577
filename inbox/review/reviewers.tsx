import type { ReactNode } from "react";
import type { Explanation, Review, ShownDecision } from "../../client/index.ts";
import { Card } from "../components/card.tsx";
import { Notice } from "../components/feedback.tsx";
import { IconListItem } from "../components/icon-list-item.tsx";
import { describePolicy, formatCount } from "../components/labels.ts";
import { Person, useWording, type Wording } from "../components/person.tsx";
import { LocalTime, RelativeTime } from "../components/time.tsx";
import { createFragment, InlineText, Text } from "../content/text.tsx";
import type { ReviewWithPacket } from "./types.ts";
import { describeDecision, verdictStyles } from "./verdicts.ts";

const maxVisibleUncounted = 3;

/** Lists counted decisions, missing approvals and decisions that no longer count. */
export function Reviewers({ review }: { review: ReviewWithPacket }): ReactNode {
  const wording = useWording(review.names);
  const { cause, counted, notCounted, missing, stage, route, warnings } = review.explanation;
  const uncounted = notCounted
    .toReversed()
    .map((decision) => renderUncountedDecision(decision, review, wording));
  return (
    <Card
      title="Reviewers"
      toolbar={stage && <span className="muted">{`stage ${stage.number} of ${stage.of}`}</span>}
    >
      <div className="card-body stack compact">
        <div>
          {review.status === "pending" && (
            <p role="status">
              <b>{wording.formatSentence(cause)}</b>
            </p>
          )}
          <p className="caption">
            {describePolicy(review.packet.policy)}{" "}
            {review.decideBy && (
              <>
                Expires <RelativeTime at={review.decideBy} />, on <LocalTime at={review.decideBy} />
                .
              </>
            )}
          </p>
          {route && (
            <p className="caption">
              <InlineText text={route.summary} />
            </p>
          )}
        </div>
        {warnings.map((warning) => (
          <Notice key={warning} tone="warning">
            {wording.formatSentence(warning)}
          </Notice>
        ))}
        <ul className="reviewer-list">
          {createFragment([
            ...counted.map((decision) => renderCountedDecision(decision, review, wording)),
            ...missing.map((seat) => renderMissingApproval(seat, wording)),
          ])}
        </ul>
        {uncounted.length > 0 && (
          <>
            <h3 className="divider">Not counted</h3>
            <ul className="reviewer-list" aria-label="Not counted">
              {createFragment(uncounted.slice(0, maxVisibleUncounted))}
            </ul>
          </>
        )}
        {uncounted.length > maxVisibleUncounted && (
          <details>
            <summary>Earlier ones</summary>
            <ul className="reviewer-list">
              {createFragment(uncounted.slice(maxVisibleUncounted))}
            </ul>
          </details>
        )}
      </div>
    </Card>
  );
}

function renderCountedDecision(
  decision: ShownDecision,
  { names, explanation }: Review,
  wording: Wording,
): ReactNode {
  const { principal, verdict, decidedAt, lapsesAt, carried, round, reason } = decision;
  const [, tone, icon] = verdictStyles[verdict];
  const carryReason =
    carried === "scope" ? "nothing that this role judges changed" : "the policy keeps it";
  const isEditor = verdict === "approve" && !carried && explanation.editors.includes(principal);
  return (
    <IconListItem tone={tone} icon={icon}>
      <b>
        <Person id={principal} names={names} startsSentence />
      </b>{" "}
      {isEditor && "edited and "}
      {describeDecision(decision, wording)}
      <p className="caption">
        <LocalTime at={decidedAt} />
        {carried && ` · carried from round ${round}, since ${carryReason}`}
        {lapsesAt && (
          <>
            {" · "}lapses <RelativeTime at={lapsesAt} />
          </>
        )}
      </p>
      {renderNote(reason)}
    </IconListItem>
  );
}

function renderNote(note: string | undefined): ReactNode {
  return (
    note && (
      <blockquote>
        <Text text={note} />
      </blockquote>
    )
  );
}

function renderMissingApproval(
  { roles, count, candidates }: Explanation["missing"][number],
  { formatPerson }: Wording,
): ReactNode {
  return (
    <IconListItem tone="warning" icon="clock">
      <b>{roles.join(" or ")}</b>: {formatCount(count, "approval")} missing
      {candidates.length > 0 && (
        <p className="caption">Could be {candidates.map(formatPerson).join(", ")}</p>
      )}
    </IconListItem>
  );
}

function renderUncountedDecision(
  decision: Explanation["notCounted"][number],
  { names }: Review,
  wording: Wording,
): ReactNode {
  return (
    <IconListItem tone="neutral" icon="stop">
      <span className="muted">
        <b>
          <Person id={decision.principal} names={names} startsSentence />
        </b>{" "}
        {describeDecision(decision, wording)} in round {decision.round}
      </span>
      <p className="caption">{wording.formatSentence(decision.cause)}</p>
      {decision.verdict === "reject" && renderNote(decision.reason)}
    </IconListItem>
  );
}
