import type { ReactNode } from "react";
import type { Review } from "../../client/index.ts";
import { countersign } from "../api.ts";
import { Card } from "../components/card.tsx";
import { IconListItem } from "../components/icon-list-item.tsx";
import { formatCount } from "../components/labels.ts";
import { Person, useWording } from "../components/person.tsx";
import { LocalTime } from "../components/time.tsx";
import { Text } from "../content/text.tsx";
import { ConfirmButton } from "./confirm-button.tsx";
import { describeDecision, verdictStyles } from "./verdicts.ts";

interface OverrideProps {
  review: Review;
  /** The displayed round. Commands carry its digest. */
  snapshot: Review;
}

export function OverrideButton({ review, snapshot: { id, digest } }: OverrideProps): ReactNode {
  if (!review.you.may.includes("override") || review.digest !== digest) return null;
  return (
    <ConfirmButton
      review={review}
      triggerLabel="Override"
      question="For emergencies only. The action goes ahead without the missing approvals, and the reviewers you skip are told at once. Why can it not wait?"
      confirmLabel="Override and go ahead"
      isInputRequired
      sendCommand={(reason, requestId) =>
        countersign.override(id, { id: requestId, digest, reason })
      }
    />
  );
}

/** Who overrode the round and why, and the follow-ups of the reviewers who were skipped. */
export function OverrideCard({ review, snapshot }: OverrideProps): ReactNode {
  const { override, names, you, status, execution } = review;
  const wording = useWording(names);
  if (!override) return null;
  const canBeStopped = execution.status === "none" && ["approved", "stale"].includes(status);
  const [role] = you.followUpRoles ?? [];
  return (
    <Card title="Emergency override">
      <div className="card-body stack compact">
        <ul className="reviewer-list">
          {[override, ...override.followUps].map((decision) => {
            const [, tone, icon] = verdictStyles[decision.verdict];
            return (
              <IconListItem
                key={decision.id}
                tone={decision.override ? "error" : tone}
                icon={decision.override ? "warning" : icon}
              >
                <b>
                  <Person id={decision.principal} names={names} startsSentence />
                </b>{" "}
                {describeDecision(decision, wording)}
                {!decision.override && ", as a follow-up"}
                <p className="caption">
                  <LocalTime at={decision.decidedAt} />
                </p>
                {decision.reason && (
                  <blockquote>
                    <Text text={decision.reason} />
                  </blockquote>
                )}
              </IconListItem>
            );
          })}
          {override.missing.map(({ roles, count }) => (
            <IconListItem key={String(roles)} tone="warning" icon="clock">
              <b>{roles.join(" or ")}</b> was skipped: {formatCount(count, "follow-up")} missing
            </IconListItem>
          ))}
        </ul>
        {role && canBeStopped && <p>It has not run yet. If you reject it now, it does not run.</p>}
        {role && !canBeStopped && review.digest === snapshot.digest && (
          <FollowUpButtons review={review} seatRole={role} />
        )}
      </div>
    </Card>
  );
}

function FollowUpButtons({
  review,
  seatRole: role,
}: {
  review: Review;
  seatRole: string;
}): ReactNode {
  const { id, digest } = review;
  const renderButton = (
    verdict: "approve" | "reject",
    label: string,
    question: string,
  ): ReactNode => (
    <ConfirmButton
      review={review}
      triggerLabel={label}
      question={question}
      confirmLabel="Record my follow-up"
      isInputRequired={verdict === "reject"}
      sendCommand={(reason, requestId) =>
        countersign.decide(id, {
          id: requestId,
          digest,
          role,
          verdict,
          reason: reason || undefined,
        })
      }
    />
  );
  return (
    <>
      <p>
        You were skipped as <b>{role}</b>. Your follow-up goes on the record, and changes no
        outcome.
      </p>
      <div className="toolbar">
        {renderButton("approve", "I would have approved", "Add a note, if you like.")}
        {renderButton("reject", "I would have rejected", "Why would you have rejected it?")}
      </div>
    </>
  );
}
