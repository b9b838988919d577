import type { ReactNode } from "react";
import type { Review } from "../../client/index.ts";
import { decisionStyles } from "../components/badges.tsx";
import { Card } from "../components/card.tsx";
import { Notice } from "../components/feedback.tsx";
import { Person, useWording } from "../components/person.tsx";
import { Text } from "../content/text.tsx";
import { Execution } from "./execution.tsx";

/** The status of a review that is no longer pending. */
export function Outcome({ review }: { review: Review }): ReactNode {
  const { status, execution, explanation, names } = review;
  const { formatSentence } = useWording(names);
  if (execution.status !== "none")
    return (
      <Card title="What happened" className={`outcome-${execution.status}`}>
        <Execution review={review} />
      </Card>
    );
  if (status === "pending") return null;
  const [, tone, icon] = decisionStyles[status];
  const objections = explanation.counted.filter(
    ({ verdict }) => verdict === "reject" || verdict === "answer",
  );
  return (
    <Notice tone={tone} icon={icon} role="status">
      {formatSentence(explanation.cause)}
      {objections.map(
        ({ id, principal, reason }) =>
          reason && (
            <blockquote key={id}>
              <b>
                <Person id={principal} names={names} startsSentence />
              </b>
              <Text text={reason} />
            </blockquote>
          ),
      )}
    </Notice>
  );
}
