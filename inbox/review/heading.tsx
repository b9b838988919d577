import type { ReactNode } from "react";
import type { Review } from "../../client/index.ts";
import { Badges } from "../components/badges.tsx";
import { getReviewTitle } from "../components/labels.ts";
import { Person } from "../components/person.tsx";
import { LocalTime } from "../components/time.tsx";
import { InlineText } from "../content/text.tsx";
import { getFilterPath, Link } from "../shell/router.tsx";

interface HeadingProps {
  review: Review;
  snapshot: Review;
  children?: ReactNode;
}

export function Heading({ review, snapshot, children }: HeadingProps): ReactNode {
  const { proposer, via, proposedAt, round, revision, author } = snapshot;
  const names = { ...snapshot.names, ...review.names };
  return (
    <header className="heading">
      <div className="stack compact">
        <h1>
          <InlineText text={getReviewTitle(snapshot)} />
        </h1>
        <div className="toolbar">
          <Badges review={review} />
          <span className="muted">
            Round {round} · proposed by{" "}
            <Link href={getFilterPath("proposer", proposer)}>
              <Person id={proposer} names={names} />
            </Link>
            {via && (
              <>
                {" "}
                through <Person id={via} names={names} />
              </>
            )}{" "}
            on <LocalTime at={proposedAt} />
            {revision > 1 && (
              <>
                {" "}
                · revision {revision} by <Person id={author} names={names} />
              </>
            )}
          </span>
        </div>
      </div>
      {children}
    </header>
  );
}
