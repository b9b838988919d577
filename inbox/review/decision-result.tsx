import type { ReactNode } from "react";
import { hasErrorCode } from "../../client/error.ts";
import type { Review, Verdict } from "../../client/index.ts";
import { executionStyles, type StatusStyle } from "../components/badges.tsx";
import { Notice, RequestError } from "../components/feedback.tsx";
import { getReviewTitle } from "../components/labels.ts";
import { useWording } from "../components/person.tsx";
import { InlineText } from "../content/text.tsx";
import { useNextReview } from "../lists/queue.ts";
import { useIdentity } from "../shell/identity.ts";
import { getReviewPath, Link } from "../shell/router.tsx";

const verdictNouns: Record<Verdict, string> = {
  approve: "approval",
  reject: "rejection",
  ask: "question",
  answer: "answer",
  retract: "retraction",
};

interface DecisionResultProps {
  review: Review;
  decisionId: string;
  verdict: Verdict;
  error: Error | null;
}

/** What became of the last decision sent. It follows `review`, so it stays true after the response. */
export function DecisionResult({
  review,
  decisionId,
  verdict,
  error,
}: DecisionResultProps): ReactNode {
  const { formatSentence } = useWording(review.names);
  const { counted, notCounted, cause } = review.explanation;
  const noun = verdictNouns[verdict];
  if (review.override?.followUps.some(({ id }) => id === decisionId))
    return (
      <Notice tone="warning" role="alert">
        <b>Your {noun} came too late to change the outcome.</b> It is recorded as your follow-up to
        the override.
      </Notice>
    );
  const uncounted = notCounted.find(({ id }) => id === decisionId);
  // A decision can count although its response was lost.
  const isRecorded = !error || counted.some(({ id }) => id === decisionId);
  if (isRecorded && !uncounted) {
    const headline =
      verdict === "retract" ? "Your approval is taken back." : `Your ${noun} is recorded.`;
    return <Progress review={review} headline={headline} />;
  }
  const explanation = uncounted ? formatSentence(uncounted.cause) : error?.message;
  if (isRecorded)
    return (
      <Notice tone="warning" role="alert">
        <b>Your {noun} no longer counts.</b> {explanation}
      </Notice>
    );
  if (hasErrorCode(error, "unreachable") && !uncounted) return <RequestError error={error} />;
  if (hasErrorCode(error, "changed"))
    return (
      <Notice tone="error" role="alert">
        <b>Your approval did not count:</b> someone else approved just before you.
      </Notice>
    );
  return (
    <Notice tone="error" role="alert">
      <b>
        {hasErrorCode(error, "stale")
          ? "Your decision did not count: this page was stale."
          : `Your ${noun} did not count.`}
      </b>{" "}
      <InlineText text={explanation ?? ""} />
      {review.status !== "pending" && <p>{formatSentence(cause)}</p>}
    </Notice>
  );
}

/** What became of the user's edit, which opened the current round of `review`. */
export function EditResult({ review }: { review: Review }): ReactNode {
  const { formatSentence } = useWording(review.names);
  const viewerId = useIdentity().principal.id;
  const { counted, warnings } = review.explanation;
  const isApproved = counted.some(
    ({ principal, verdict, carried }) =>
      principal === viewerId && verdict === "approve" && !carried,
  );
  const headline = `Your edit is saved${isApproved ? ", and your approval is recorded" : ""}.`;
  return (
    <Progress review={review} headline={headline}>
      {warnings.map((warning) => (
        <p key={warning}>{formatSentence(warning)}</p>
      ))}
    </Progress>
  );
}

/** Green only while nothing has gone wrong since the command. */
function getProgressStyle({ status, execution, explanation }: Review): StatusStyle {
  if (execution.status !== "none") return executionStyles[execution.status];
  const isBlocked = explanation.missing.some(({ candidates }) => candidates.length === 0);
  if (isBlocked || ["stale", "expired", "withdrawn"].includes(status))
    return ["", "warning", "warning"];
  return ["pending", "approved"].includes(status)
    ? ["", "success", "check"]
    : ["", "neutral", "stop"];
}

interface ProgressProps {
  review: Review;
  headline: string;
  children?: ReactNode;
}

function Progress({ review, headline, children }: ProgressProps): ReactNode {
  const nextReview = useNextReview(review.id);
  const { formatSentence } = useWording(review.names);
  const [, tone, icon] = getProgressStyle(review);
  return (
    <Notice tone={tone} icon={icon} role="status">
      <b>{headline}</b>
      <p>{formatSentence(review.explanation.cause)}</p>
      {children}
      {nextReview && (
        <p className="next-review">
          Next for you:{" "}
          <Link href={getReviewPath(nextReview.id)} aria-keyshortcuts="n">
            <InlineText text={getReviewTitle(nextReview)} />
          </Link>
        </p>
      )}
    </Notice>
  );
}
