import type { ReactNode } from "react";
import type { Queue, Review } from "../../client/index.ts";
import { EmptyState, LoadError, Loading } from "../components/feedback.tsx";
import { RelativeTime } from "../components/time.tsx";
import { DelegationButton } from "../delegations/delegation-button.tsx";
import { Link, useDocumentTitle } from "../shell/router.tsx";
import { useQueue } from "./queue.ts";
import { ReviewRow } from "./review-list.tsx";
import { Rows } from "./rows.tsx";
import { TurnBadge, TurnSummary } from "./turn.tsx";

const urgentWithinMs = 86_400_000;

export function YourTurn(): ReactNode {
  const { query, loadMore } = useQueue();
  const queue = query.data;
  useDocumentTitle(queue?.count ? `Your turn (${queue.count.toLocaleString("en")})` : "Your turn");
  return (
    <div className="list-page stack">
      <header className="queue-heading">
        <div>
          <h1>Your turn</h1>
          <p className="muted">{describeQueue(queue)}</p>
        </div>
        <DelegationButton />
      </header>
      {!queue &&
        (query.error ? <LoadError error={query.error} retry={query.refetch} /> : <Loading />)}
      {queue && (
        <Rows
          reviews={loadMore ? queue.reviews : [...queue.reviews, ...queue.awaitingReply]}
          loadMore={loadMore}
          renderReview={(review) => (
            <ReviewRow
              review={review}
              summary={<TurnSummary review={review} />}
              badges={<TurnBadge review={review} isInQueue />}
              timestamp={renderReviewPeriod(review)}
            />
          )}
          empty={
            <EmptyState icon="check" tone="success" title="Nothing is waiting for you">
              <p>A review appears here the moment it needs you.</p>
              <Link className="button" href="/all">
                See all reviews
              </Link>
            </EmptyState>
          }
        />
      )}
    </div>
  );
}

function describeQueue(queue: Queue | undefined): string {
  if (!queue?.count) return "Reviews that wait for you.";
  return `${queue.count.toLocaleString("en")} waiting for you, most urgent first.`;
}

function renderReviewPeriod({ openedAt, decideBy }: Review): ReactNode {
  return (
    <>
      <span className={decideBy && "has-deadline"}>
        Opened <RelativeTime at={openedAt} />
        {decideBy && " · "}
      </span>
      {decideBy && (
        <span className={Date.parse(decideBy) - Date.now() < urgentWithinMs ? "urgent" : undefined}>
          expires <RelativeTime at={decideBy} />
        </span>
      )}
    </>
  );
}
