import { awaitReview } from "../../client/workflow.ts";

export function awaitAllReviews(proposals: Parameters<typeof awaitReview>[0][]) {
  return Promise.all(proposals.map(awaitReview));
}

export const awaitOneReview = awaitReview;
