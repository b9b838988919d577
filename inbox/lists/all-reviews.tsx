import type { ReactNode } from "react";
import { hasErrorCode } from "../../client/error.ts";
import type { Review } from "../../client/index.ts";
import { getDecisionVerb, listStandingDecisions } from "../../domain/presentation/deciders.ts";
import { Badges } from "../components/badges.tsx";
import { EmptyState } from "../components/feedback.tsx";
import { useWording } from "../components/person.tsx";
import { formatLocalTime, LocalTime } from "../components/time.tsx";
import { InlineText } from "../content/text.tsx";
import { useIdentity } from "../shell/identity.ts";
import { Link, useDocumentTitle, useUrl } from "../shell/router.tsx";
import { CsvDownload } from "./csv-download.tsx";
import { FilterBar } from "./filter-bar.tsx";
import { ReviewList, ReviewRow, useReviews } from "./review-list.tsx";
import { TurnBadge, TurnSummary } from "./turn.tsx";
import { buildReviewFilter, flagLabels, parseParameters } from "./url-filter.ts";

const clearLink = (
  <Link className="button" href="/all">
    Clear the filters
  </Link>
);

export function AllReviews(): ReactNode {
  const parameters = parseParameters(useUrl().searchParams);
  const filter = buildReviewFilter(parameters);
  const { reviews = [], query } = useReviews(filter);
  const deciders = useDeciderNames(reviews, filter.decidedBy);
  useDocumentTitle("All reviews");
  return (
    <div className="list-page stack">
      <header className="list-header">
        <div>
          <h1>All reviews</h1>
          <p className="muted">Everything that you may see, newest first.</p>
        </div>
        <CsvDownload filter={filter} />
      </header>
      <FilterBar parameters={parameters} deciders={deciders} />
      {hasErrorCode(query.error, "invalid") ? (
        <EmptyState icon="warning" tone="warning" title="These filters cannot be applied">
          <p>
            <InlineText text={query.error?.message ?? ""} />
          </p>
          {clearLink}
        </EmptyState>
      ) : (
        <ReviewList
          filter={filter}
          renderReview={renderReview}
          empty={
            Object.keys(filter).length > 0 ? (
              <EmptyState icon="search" title="No review matches">
                <p>Search finds a word by its first three letters or more, and a whole number.</p>
                {clearLink}
              </EmptyState>
            ) : (
              <EmptyState icon="circle" title="No reviews yet">
                <p>
                  When a program or an agent proposes something that you may see, it appears here.
                </p>
              </EmptyState>
            )
          }
        />
      )}
    </div>
  );
}

function renderReview(review: Review): ReactNode {
  return (
    <ReviewRow
      review={review}
      summary={<ReviewSummary review={review} />}
      badges={
        <span className="badges">
          {review.flags
            .filter((flag) => flag !== "overridden")
            .map((flag) => (
              <span key={flag} className="tag">
                {flagLabels[flag]}
              </span>
            ))}
          <TurnBadge review={review} />
          <Badges review={review} />
        </span>
      }
      timestamp={<LocalTime at={review.updatedAt} />}
    />
  );
}

/** Once a review needs no decision, who decided it and when comes before what happened next. */
function ReviewSummary({ review }: { review: Review }): ReactNode {
  const { formatPerson } = useWording(review.names);
  const decisions = review.status === "pending" ? [] : listStandingDecisions(review);
  const clauses = Array.from(Map.groupBy(decisions, getDecisionVerb), ([verb, group]) => {
    const people = new Set(group.map(({ principal }) => formatPerson(principal)));
    return `${new Intl.ListFormat("en-GB").format(people)} ${verb} it`;
  });
  const isSaidByBadges = review.execution.status === "succeeded" && !review.you.followUpRoles;
  const decidedAt = decisions.at(-1)?.decidedAt;
  return (
    <>
      {decidedAt &&
        `${clauses.join("; ").replace(/^you\b/, "You")} on ${formatLocalTime(decidedAt)}. `}
      {!(decidedAt && isSaidByBadges) && <TurnSummary review={review} />}
    </>
  );
}

/** The viewer, `selectedId`, and everyone who decided one of `reviews`. Only administrators can list principals. */
function useDeciderNames(reviews: Review[], selectedId?: string): Record<string, string> {
  const viewerId = useIdentity().principal.id;
  const { formatPerson } = useWording(Object.assign({}, ...reviews.map(({ names }) => names)));
  const ids = reviews
    .flatMap(listStandingDecisions)
    .map(({ principal }) => principal)
    .concat(selectedId ?? [])
    .sort((a, b) => formatPerson(a).localeCompare(formatPerson(b)));
  return Object.fromEntries([viewerId, ...ids].map((id) => [id, formatPerson(id)]));
}
