export function buildReviewUrl(publicUrl: string, reviewId: string): string {
  return `${publicUrl}/reviews/${encodeURIComponent(reviewId)}`;
}
