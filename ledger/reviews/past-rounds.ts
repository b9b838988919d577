import type { Review } from "../../domain/api/review.ts";
import { listDecidingRoles } from "../../domain/policy/reviewers.ts";
import { buildPastRoundView } from "../../domain/presentation/review-view.ts";
import { isActive, type Principal } from "../../domain/principal.ts";
import type { ReviewEvent } from "../../domain/review/events.ts";
import { createInitialState, evolve } from "../../domain/review/evolve.ts";
import type { ReviewState } from "../../domain/review/state.ts";
import { listOwnedDigests } from "../../domain/verification/record-format.ts";
import { getReviewChain, readContents } from "../database/chains.ts";
import type { Ledger } from "../ledger.ts";
import { loadReviewInputs } from "./input-loader.ts";
import type { StoredReview } from "./persistence.ts";

/**
 * For a viewer who may not read the current round: the review as it was at the end of the last round
 * that they decided, as an assignee or in a role that they still hold.
 */
export async function findPastRound(
  { db }: Ledger,
  viewer: Principal,
  { id, deciders = [], erased }: ReviewState,
): Promise<StoredReview | undefined> {
  const isOwn = ({ principal, role }: { principal: string; role: string }): boolean =>
    principal === viewer.id &&
    (listDecidingRoles(viewer).includes(role) ||
      (isActive(viewer) &&
        deciders.some(
          (other) => other.isAssignee && other.principal === principal && other.role === role,
        )));
  if (erased || !deciders.some(isOwn)) return undefined;
  const rows = await db
    .selectFrom("events")
    .select(["event", "at"])
    .where("chain", "=", getReviewChain(id))
    .orderBy("seq")
    .execute();
  const entries = rows.map(({ event, at }) => ({ event: JSON.parse(event) as ReviewEvent, at }));
  const decisionIndex = entries.findLastIndex(
    ({ event }) => event.type === "decided" && !event.notCounted && isOwn(event),
  );
  const seq = entries.findIndex(
    ({ event }, index) => index > decisionIndex && ["revised", "round-opened"].includes(event.type),
  );
  if (decisionIndex < 0 || seq < 0) return undefined;

  const pastEntries = entries.slice(0, seq);
  const digests = ["round-opened", "relabeled"]
    .flatMap((type) => pastEntries.findLast(({ event }) => event.type === type) ?? [])
    .flatMap(listOwnedDigests);
  const contents = await readContents(db, digests);
  const state = createInitialState(id);
  for (const { event, at } of pastEntries)
    evolve(state, event, at, (digest) => contents.get(digest)?.value);
  return { state, schedule: { attempts: {} }, seq };
}

export async function loadPastRoundView(
  ledger: Ledger,
  viewer: Principal,
  snapshot: StoredReview,
  brief = false,
): Promise<Review> {
  const inputs = await loadReviewInputs(ledger, [{ snapshot, includesContent: !brief }]);
  return buildPastRoundView(snapshot, viewer, inputs, !brief);
}
