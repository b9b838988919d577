import type { Countersign } from "../client/index.ts";
import { Problem } from "../domain/problem.ts";
import { renderReview } from "./output/review-details.ts";
import { promptConfirmation } from "./output/terminal.ts";
import { fetchTimelineEvents } from "./timeline.ts";

/** The `--digest` or `--round` option that identifies the round the user reviewed. */
export interface RoundSelector {
  digest?: string;
  round?: number;
}

/** Returns the digest that the user reviewed. Never defaults to the current one without displaying it. */
export async function resolveReviewedDigest(
  client: Countersign,
  id: string,
  { digest, round }: RoundSelector,
  verb: string,
): Promise<string> {
  if (digest !== undefined) return expandDigestPrefix(client, id, digest);
  if (round !== undefined) return (await client.round(id, round)).digest;
  const review = await client.get(id);
  await promptConfirmation(
    `${verb[0]?.toUpperCase()}${verb.slice(1)} round ${review.round} of ${id}, as shown above?`,
    `Specify the round to ${verb}, with the --digest or --round that \`countersign show ${id}\` prints.`,
    async () => [...(await renderReview(client, review)), ""],
  );
  return review.digest;
}

async function expandDigestPrefix(client: Countersign, id: string, input: string): Promise<string> {
  const digits = /^(?:sha256:)?([0-9a-f]{8,64})$/.exec(input.toLowerCase())?.[1];
  if (!digits)
    throw new Problem("invalid", "--digest must be a digest, or at least its first 8 hex digits.");
  const prefix = `sha256:${digits}`;
  if (digits.length === 64) return prefix;
  const [digest, secondMatch] = (await fetchTimelineEvents(client, id)).flatMap(({ event }) =>
    event.type === "round-opened" && event.digest.startsWith(prefix) ? [event.digest] : [],
  );
  if (!digest)
    throw new Problem("stale", `No round of review ${id} has a digest that starts with ${digits}.`);
  if (secondMatch)
    throw new Problem("invalid", `--digest ${digits} matches several rounds; use a longer prefix.`);
  return digest;
}
