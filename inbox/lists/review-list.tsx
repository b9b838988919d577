import {
  type InfiniteData,
  keepPreviousData,
  type UseInfiniteQueryResult,
  useInfiniteQuery,
} from "@tanstack/react-query";
import { type ReactNode, useEffect, useState } from "react";
import type { Review, ReviewFilter, ReviewPage } from "../../client/index.ts";
import { countersign } from "../api.ts";
import { LoadError, Loading } from "../components/feedback.tsx";
import { getReviewTitle } from "../components/labels.ts";
import { InlineText } from "../content/text.tsx";
import { useIdentity } from "../shell/identity.ts";
import { getReviewPath, Link } from "../shell/router.tsx";
import { Rows } from "./rows.tsx";

/** The feed has no event for a viewer who loses access to a review, or gains a role. */
export const listRefetchIntervalMs = 3000;

interface ReviewsResult {
  reviews?: Review[];
  query: UseInfiniteQueryResult<InfiniteData<ReviewPage>>;
}

export function useReviews(filter: ReviewFilter): ReviewsResult {
  const query = useInfiniteQuery({
    queryKey: ["reviews", useIdentity().principal.id, filter],
    queryFn: ({ pageParam: after, signal }) =>
      countersign.list({ brief: true, ...filter, after }, { signal }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ next }) => next,
    placeholderData: keepPreviousData,
    refetchInterval: listRefetchIntervalMs,
  });
  const { data, hasNextPage, isFetching, isError, fetchNextPage } = query;
  const reviews = data?.pages.flatMap((page) => page.reviews);
  // A page can be empty while later pages are not, which must not render the empty state.
  const needsNextPage = data?.pages.at(-1)?.reviews.length === 0 && hasNextPage;
  useEffect(() => {
    if (needsNextPage && !isFetching && !isError) void fetchNextPage();
  }, [needsNextPage, isFetching, isError, fetchNextPage]);
  return { query, reviews: needsNextPage && reviews?.length === 0 ? undefined : reviews };
}

interface ReviewListProps {
  filter: ReviewFilter;
  empty: ReactNode;
  renderReview: (review: Review) => ReactNode;
}

export function ReviewList({ filter, ...props }: ReviewListProps): ReactNode {
  const { reviews, query } = useReviews(filter);
  // The previous filter's rows stay until the new ones arrive, which then replace them all.
  const [shownFilter, setShownFilter] = useState("");
  if (!query.isPlaceholderData && shownFilter !== JSON.stringify(filter))
    setShownFilter(JSON.stringify(filter));
  if (!reviews)
    return query.error ? <LoadError error={query.error} retry={query.refetch} /> : <Loading />;
  return (
    <Rows
      {...props}
      key={shownFilter}
      reviews={reviews}
      isBusy={query.isPlaceholderData}
      loadMore={query.hasNextPage ? query.fetchNextPage : undefined}
    />
  );
}

interface ReviewRowProps {
  review: Review;
  summary: ReactNode;
  timestamp: ReactNode;
  badges: ReactNode;
}

/** Each line is cut to fit, so that no text can make a row tall, and no update changes its height. */
export function ReviewRow({ review, summary, timestamp, badges }: ReviewRowProps): ReactNode {
  return (
    <Link className="row" href={getReviewPath(review.id)} data-row={review.id}>
      <span className="row-title">
        <InlineText text={getReviewTitle(review)} />
      </span>
      {badges}
      <span className="row-summary">
        <code>
          {review.operation} <InlineText text={review.target ?? ""} />
        </code>{" "}
        <span>{summary}</span>
      </span>
      <span className="row-timestamp">{timestamp}</span>
    </Link>
  );
}
