import type { ReactNode } from "react";
import type { Review } from "../../client/index.ts";
import { Icon } from "../components/icon.tsx";
import { useWording } from "../components/person.tsx";
import { useIdentity } from "../shell/identity.ts";

const listFormat = new Intl.ListFormat("en-GB");

function useHasAsked({ questions }: Review): boolean {
  const viewerId = useIdentity().principal.id;
  return questions.some(({ principal }) => principal === viewerId);
}

/** With `isInQueue`, an ordinary turn has no badge, since every row there is one. */
export function TurnBadge({
  review,
  isInQueue,
}: {
  review: Review;
  isInQueue?: boolean;
}): ReactNode {
  const { you } = review;
  const hasAsked = useHasAsked(review);
  if (you.turn === "await-reply")
    return (
      <span className="badge turn neutral">
        <Icon name="clock" /> Waiting for a reply
      </span>
    );
  const label = you.turn === "reply" ? "Your turn to reply" : hasAsked && "Replied: your turn";
  if (!you.turn || (isInQueue && !label)) return null;
  return (
    <span className="badge turn info">
      <Icon name={label ? "comment" : "pencil"} /> {label || "Your turn"}
    </span>
  );
}

/** What the review needs from the viewer or, if nothing, what it waits for. */
export function TurnSummary({ review }: { review: Review }): ReactNode {
  const { you, round, proposer, openedBecause, explanation, questions } = review;
  const { formatPerson, formatSentence } = useWording(review.names);
  const hasAsked = useHasAsked(review);
  const askers = listFormat.format(
    questions.filter(({ isOpen }) => isOpen).map(({ principal }) => formatPerson(principal)),
  );
  if (you.turn === "reply") return `A question from ${askers} waits for your reply.`;
  if (you.turn === "await-reply") return `Waiting for ${formatPerson(proposer)} to reply to you.`;
  if (you.followUpRoles) return "An override skipped you. It needs your follow-up.";
  const seats = you.seats.filter(({ isTurn }) => isTurn);
  if (seats.length === 0)
    return askers
      ? `A question from ${askers} waits for ${formatPerson(proposer)}.`
      : formatSentence(explanation.cause ?? explanation.summary);
  return (
    <>
      {hasAsked && "You have a reply. "}Needs you as{" "}
      <b>{seats.map(({ role }) => role).join(" or ")}</b>
      {seats.some(({ isLast }) => isLast) && ", the last approval"}.{" "}
      {round > 1
        ? `Round ${round}, because ${formatSentence(review.openedCause ?? openedBecause)}.`
        : `Proposed by ${formatPerson(proposer)}.`}
    </>
  );
}
