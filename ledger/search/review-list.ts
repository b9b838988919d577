import type { ReviewFilter, ReviewPage } from "../../domain/api/queries.ts";
import type { Review } from "../../domain/api/review.ts";
import { mayReadReview } from "../../domain/policy/access.ts";
import type { Principal } from "../../domain/principal.ts";
import type { ReviewInputs } from "../../domain/review/inputs.ts";
import type { ReviewState } from "../../domain/review/state.ts";
import type { Ledger } from "../ledger.ts";
import { readPrincipalId } from "../principals/names.ts";
import { loadReviewInputs, preloadStateInputs } from "../reviews/input-loader.ts";
import { findPastRound, loadPastRoundView } from "../reviews/past-rounds.ts";
import type { StoredReview } from "../reviews/persistence.ts";
import { loadReviewView, maxPageBytes } from "../reviews/queries.ts";
import { type IndexQuery, readCandidates, sortBySelectivity, type TagGroup } from "./candidates.ts";
import { buildSearchDocument } from "./documents.ts";
import {
  buildTagGroups,
  listResultScopes,
  listVisibleTags,
  matchesPeriod,
  matchesView,
} from "./filters.ts";
import { catchUpSearchIndex } from "./indexer.ts";
import { buildTags, listFormerReviewers } from "./tags.ts";
import { listQueryTerms } from "./terms.ts";

const maxScans = 10;

interface ListOptions {
  includesPastRounds?: boolean;
  /** Awaited for each review of the page, with the state that it shows. */
  onReview?(review: Review, state: ReviewState): Promise<void>;
}

/** The reviews that match `filter`, newest first. */
export async function listReviews(
  ledger: Ledger,
  viewer: Principal,
  { proposer, decidedBy, ...otherFilters }: ReviewFilter,
  { includesPastRounds = true, onReview }: ListOptions = {},
): Promise<ReviewPage> {
  const filter = {
    ...otherFilters,
    proposer: proposer && (await readPrincipalId(ledger, proposer)),
    decidedBy: decidedBy && (await readPrincipalId(ledger, decidedBy)),
  };
  const base = await loadReviewInputs(ledger, []);
  const groups = buildTagGroups(viewer, filter, base.now);
  const terms = filter.search?.trim() ? listQueryTerms(filter.search) : undefined;
  const reviews: Review[] = [];
  if (terms?.length === 0 || groups.some((group) => group.length === 0))
    return { reviews, next: null };
  if (terms) await catchUpSearchIndex(ledger);
  const query: IndexQuery = {
    groups: await sortBySelectivity(ledger, restrictToVisible(groups, viewer, filter, base)),
    text: terms && { terms, resultScopes: listResultScopes(viewer, base) },
  };

  /** The review as far as `viewer` may read it, if that much of it matches. */
  const findVisibleMatch = async (row: StoredReview): Promise<StoredReview | undefined> => {
    const isFormerReviewer = listFormerReviewers(row.state).includes(viewer.id);
    if (mayReadReview(row.state, viewer))
      return !isFormerReviewer || matchesTags(row, groups) ? row : undefined;
    const pastRound = includesPastRounds && (await findPastRound(ledger, viewer, row.state));
    if (!pastRound || !matchesTags(pastRound, groups)) return undefined;
    return !terms || (await matchesTerms(ledger, pastRound, terms)) ? pastRound : undefined;
  };

  let before = Number(filter.after ?? Number.MAX_SAFE_INTEGER);
  let next = before;
  let bytes = 0;
  // A search has no bound, since a cursor for a short page would tell of a match on hidden content.
  for (let scan = 0; scan < maxScans || terms; scan += 1) {
    const rows = await readCandidates(ledger, query, before, filter.limit + 1);
    const readable = rows.filter(({ state }) => mayReadReview(state, viewer));
    await preloadStateInputs(ledger, readable, base);
    for (const row of rows) {
      before = row.number;
      const match = await findVisibleMatch(row);
      if (!match || !matchesPeriod(match.state, filter)) continue;
      if (reviews.length === filter.limit || bytes > maxPageBytes)
        return { reviews, next: String(next) };
      next = row.number;
      const review =
        match === row
          ? await loadListedView(ledger, viewer, row, filter, base)
          : await loadPastRoundView(ledger, viewer, match, filter.brief);
      if (!matchesView(review, filter)) continue;
      reviews.push(review);
      if (onReview) await onReview(review, match.state);
      if (!filter.brief) bytes += JSON.stringify(review).length;
    }
    if (rows.length <= filter.limit) return { reviews, next: null };
  }
  return { reviews, next: String(before) };
}

/** Tags index the latest round, which a former reviewer may not see, so her reviews pass every group. */
function restrictToVisible(
  groups: TagGroup[],
  viewer: Principal,
  { waitingForMe }: ReviewFilter,
  base: ReviewInputs,
): TagGroup[] {
  const visibleTags = listVisibleTags(viewer, base);
  if (!visibleTags || waitingForMe) return groups;
  return [...groups, visibleTags].map((group) => [...group, `decider:${viewer.id}`]);
}

function matchesTags(snapshot: StoredReview, groups: TagGroup[]): boolean {
  const tags = buildTags(snapshot);
  return groups.every((group) => group.some((tag) => tags.has(tag)));
}

async function matchesTerms(
  { db }: Ledger,
  pastRound: StoredReview,
  terms: string[],
): Promise<boolean> {
  const document = await buildSearchDocument(db, pastRound);
  return new Set(terms).isSubsetOf(
    new Set(document.terms).difference(new Set(document.resultTerms)),
  );
}

/** First releases the other reviews' content from `base`, except facts that this review shows too. */
export function loadListedView(
  ledger: Ledger,
  viewer: Principal,
  row: StoredReview,
  { brief }: Pick<ReviewFilter, "brief">,
  base: ReviewInputs,
): Promise<Review> {
  const sharedDigests = row.state.round.contexts.map(({ facts }) => facts);
  for (const digest of base.contents.keys())
    if (!sharedDigests.includes(digest)) base.contents.delete(digest);
  return loadReviewView(ledger, viewer, row, { brief, base });
}
