import type { FastifyReply } from "fastify";
import {
  DecisionReceipt,
  Feed,
  FeedQuery,
  Queue,
  QueueQuery,
  ReviewFilter,
  ReviewPage,
  ReviewQuery,
  RoundView,
  Timeline,
  TimelineQuery,
} from "../../domain/api/queries.ts";
import { Review } from "../../domain/api/review.ts";
import type { Principal } from "../../domain/principal.ts";
import {
  attachNames,
  getFeedEndPosition,
  listReviews,
  readDecision,
  readFeed,
  readQueue,
  readReview,
  readRound,
  readTimeline,
} from "../../ledger/index.ts";
import type { Api } from "../api.ts";
import { authenticateRequest } from "../authentication.ts";
import type { LongPoller } from "../long-poller.ts";

export function addReviewRoutes(api: Api, longPoller: LongPoller): void {
  const { ledger } = api.services;
  const createAuthenticator =
    ({ request }: FastifyReply) =>
    (): Promise<Principal> =>
      authenticateRequest(api.services, request);
  const addNames = async <View extends object>(view: Promise<View>): Promise<View> =>
    (await attachNames(ledger, [await view]))[0] as View;

  api.addRoute({
    method: "GET",
    path: "/v1/reviews",
    summary: "List the reviews visible to the caller",
    query: ReviewFilter,
    reply: ReviewPage,
    async handle({ viewer, query }) {
      const page = await listReviews(ledger, viewer, query);
      return { ...page, reviews: await attachNames(ledger, page.reviews) };
    },
  });

  api.addRoute({
    method: "GET",
    path: "/v1/queue",
    summary: "List the reviews on which it is the caller's turn, most urgent first",
    query: QueueQuery,
    reply: Queue,
    async handle({ viewer, query }) {
      const { reviews, count, awaitingReply } = await readQueue(ledger, viewer, query.limit);
      return {
        reviews: await attachNames(ledger, reviews),
        count,
        awaitingReply: await attachNames(ledger, awaitingReply),
      };
    },
  });

  api.addRoute({
    method: "GET",
    path: "/v1/reviews/{id}",
    summary: "Read a review, or wait for it to change",
    query: ReviewQuery,
    reply: Review,
    handle: ({ viewer, params: { id }, query: { wait, after }, response }) =>
      addNames(
        wait
          ? longPoller.waitForReview(response, createAuthenticator(response), id, wait, after)
          : readReview(ledger, viewer, id),
      ),
  });

  api.addRoute({
    method: "GET",
    path: "/v1/reviews/{id}/rounds/{round}",
    summary: "Read the packet of any round",
    reply: RoundView,
    handle: ({ viewer, params }) => readRound(ledger, viewer, params.id, Number(params.round)),
  });

  api.addRoute({
    method: "GET",
    path: "/v1/reviews/{id}/events",
    summary: "Read a review's timeline",
    query: TimelineQuery,
    reply: Timeline,
    handle: ({ viewer, params, query }) =>
      addNames(readTimeline(ledger, viewer, params.id, Number(query.after ?? 0), query.limit)),
  });

  api.addRoute({
    method: "GET",
    path: "/v1/reviews/{id}/decisions/{decision}",
    summary: "Find out whether a decision was counted",
    reply: DecisionReceipt,
    handle: ({ viewer, params }) => readDecision(ledger, viewer, params.id, params.decision),
  });

  api.addRoute({
    method: "GET",
    path: "/v1/events",
    summary: "Follow the events visible to the caller",
    query: FeedQuery,
    reply: Feed,
    async handle({ viewer, query: { after, limit, wait }, response }) {
      const cursor = after === "now" ? await getFeedEndPosition(ledger) : Number(after ?? 0);
      return wait
        ? longPoller.waitForFeed(response, createAuthenticator(response), cursor, limit, wait)
        : readFeed(ledger, viewer, cursor, limit);
    },
  });
}
