import type { DecisionReceipt, RoundView, Timeline } from "../../domain/api/queries.ts";
import type { Review } from "../../domain/api/review.ts";
import {
  assertAllowed,
  hasClaimedCurrentRound,
  mayReadResults,
  mayReadReview,
  resolveActor,
} from "../../domain/policy/access.ts";
import { listAwaitedReviewers, type Reviewer } from "../../domain/policy/reviewers.ts";
import { formatReason, toProblem } from "../../domain/presentation/reasons.ts";
import { buildPacket, buildReviewView } from "../../domain/presentation/review-view.ts";
import type { Principal } from "../../domain/principal.ts";
import { Problem } from "../../domain/problem.ts";
import { getOnBehalfOf, type RequestCommand } from "../../domain/review/commands/command.ts";
import { createNotFoundProblem } from "../../domain/review/commands/decide-command.ts";
import { type Entry, hasResultContent } from "../../domain/review/events.ts";
import type { ReviewInputs } from "../../domain/review/inputs.ts";
import { listPacketDigests } from "../../domain/review/packet.ts";
import type { ReviewSnapshot } from "../../domain/review/snapshot.ts";
import type { Json } from "../../domain/values.ts";
import { markIfUnattended } from "../calls/waits.ts";
import {
  decodeEntry,
  getReviewChain,
  iterateContentTexts,
  readContents,
} from "../database/chains.ts";
import type { Ledger } from "../ledger.ts";
import { findIdenticalActions } from "../search/identical-actions.ts";
import { findDecisionReceipt } from "./idempotency.ts";
import { loadReviewInputs, readCurrentConfiguration, readOpenedRounds } from "./input-loader.ts";
import { findPastRound, loadPastRoundView } from "./past-rounds.ts";
import { findReviewRow, type StoredReview } from "./persistence.ts";
import type { CommittedCommand } from "./unit-of-work.ts";

/** A page of whole reviews, of records or of a timeline ends early once it is this large. */
export const maxPageBytes = 8 * 1024 * 1024;

/** Throws `not-found` both if the review does not exist and if `viewer` may not read it. */
export async function readVisibleState(
  ledger: Ledger,
  viewer: Principal,
  id: string,
): Promise<StoredReview> {
  const row = await findReviewRow(ledger, id);
  if (!row || !mayReadReview(row.state, viewer)) throw createNotFoundProblem(id);
  return row;
}

export async function readReview(
  ledger: Ledger,
  viewer: Principal,
  id: string,
  brief = false,
): Promise<Review> {
  const stored = await readVisibleRounds(ledger, viewer, id);
  return stored.isPast
    ? loadPastRoundView(ledger, viewer, stored, brief)
    : markIfUnattended(ledger, await loadReviewView(ledger, viewer, stored, { brief }));
}

/** As `readVisibleState`, but a former reviewer gets the review up to the last round that they decided. */
async function readVisibleRounds(
  ledger: Ledger,
  viewer: Principal,
  id: string,
): Promise<StoredReview & { isPast?: boolean }> {
  const row = await findReviewRow(ledger, id);
  if (row && mayReadReview(row.state, viewer)) return row;
  const pastRound = row && (await findPastRound(ledger, viewer, row.state));
  if (!pastRound) throw createNotFoundProblem(id);
  return { ...pastRound, isPast: true };
}

/** The caller has checked that `viewer` may read the review. A brief view reads no content. */
export async function loadReviewView(
  ledger: Ledger,
  viewer: Principal,
  snapshot: StoredReview,
  { brief = false, base }: { brief?: boolean; base?: ReviewInputs },
): Promise<Review> {
  const findActions = (): ReturnType<typeof findIdenticalActions> =>
    findIdenticalActions(ledger.db, snapshot.state, viewer);
  const [inputs, prefetchedReasons] = await Promise.all([
    loadReviewInputs(ledger, [{ snapshot, includesContent: !brief }], { base }),
    !brief && snapshot.state.status === "pending" && findActions(),
  ]);
  const review = buildReviewView(snapshot, viewer, inputs, !brief);
  if (!brief && review.status === "pending") {
    const reasons = prefetchedReasons || (await findActions());
    review.explanation.warnings.push(...reasons.map((reason) => formatReason(reason)));
  }
  return review;
}

export async function readAwaitedReviewers(
  ledger: Ledger,
  snapshot: ReviewSnapshot,
): Promise<Reviewer[]> {
  if (snapshot.state.status !== "pending") return [];
  return listAwaitedReviewers(snapshot.state, await loadReviewInputs(ledger, [{ snapshot }]));
}

/** The review after `request`, as the principal that the request was made for sees it. */
export async function buildCommandResponse(
  ledger: Ledger,
  request: RequestCommand,
  committed: CommittedCommand,
  brief = false,
): Promise<Review> {
  const { state, inputs, refusal } = committed;
  if (refusal) throw toProblem(refusal);
  const { person } = resolveActor(inputs, request.sender, getOnBehalfOf(request));
  // Only a report is accepted from a principal without read access. Its response is brief.
  const isUnreadable = request.type === "report" && !mayReadReview(state, person);
  assertAllowed(
    !isUnreadable || hasClaimedCurrentRound(state, person),
    `The report is recorded, but ${person.id} may no longer see this review.`,
  );
  // A copy, because a view sets the clock of its inputs.
  return loadReviewView(ledger, person, committed, {
    brief: brief || isUnreadable,
    base: { ...inputs },
  });
}

export async function readRound(
  ledger: Ledger,
  viewer: Principal,
  id: string,
  round: number,
): Promise<RoundView> {
  const { state } = await readVisibleRounds(ledger, viewer, id);
  const opened = (await readOpenedRounds(ledger.db, id)).find(
    ({ outline }) => outline.round === round,
  );
  if (!opened || round > state.round.round)
    throw new Problem("not-found", `Review ${id} has no round ${round}.`);
  const { digest, outline, at, why } = opened;
  const contents = await readContents(ledger.db, listPacketDigests(outline));
  const packet = buildPacket(ledger.id, state, outline, (digest) => contents.get(digest)?.value);
  return { round, digest, openedAt: at, openedBecause: formatReason(why), packet };
}

export async function readEntries(
  { db }: Ledger,
  chain: string,
  afterSeq: number,
  limit: number,
): Promise<Entry[]> {
  const rows = await db
    .selectFrom("events")
    .selectAll()
    .where("chain", "=", chain)
    .where("seq", ">", afterSeq)
    .orderBy("seq")
    .limit(limit)
    .execute();
  return rows.map(decodeEntry);
}

export async function readTimeline(
  ledger: Ledger,
  viewer: Principal,
  id: string,
  afterSeq: number,
  limit: number,
): Promise<Timeline> {
  const { state, seq } = await readVisibleRounds(ledger, viewer, id);
  const entries = (await readEntries(ledger, getReviewChain(id), afterSeq, limit)).filter(
    (entry) => entry.seq <= seq,
  );
  const showsResults = mayReadResults(state, viewer, await readCurrentConfiguration(ledger));
  const getDigest = (entry: Entry): string =>
    showsResults || !hasResultContent(entry.event) ? getTimelineDigest(entry) : "";
  const digests = entries.map(getDigest);
  const contents = new Map<string, Json>();
  let bytes = 0;
  for await (const { digest, text } of iterateContentTexts(ledger.db, digests)) {
    if (bytes > maxPageBytes) {
      entries.splice(digests.indexOf(digest));
      break;
    }
    contents.set(digest, JSON.parse(text).value);
    bytes += text.length;
  }
  const lastSeq = entries.at(-1)?.seq ?? seq;
  return {
    events: entries.map((entry) => ({ ...entry, content: contents.get(getDigest(entry)) })),
    next: lastSeq < seq ? String(lastSeq) : null,
  };
}

/** The digest of the content that the timeline shows with an event, or "". Drafts are left out. */
function getTimelineDigest({ event }: Entry): string {
  if (event.type === "proposed" || event.type === "revised") return "";
  return ("content" in event && event.content) || "";
}

/** Readable by the decision's sender, and by whoever may read the review. */
export async function readDecision(
  ledger: Ledger,
  viewer: Principal,
  id: string,
  decisionId: string,
): Promise<DecisionReceipt> {
  const receipt = await findDecisionReceipt(ledger.db, id, decisionId);
  if (!receipt)
    throw new Problem("not-found", `No decision ${decisionId} has reached review ${id}.`);
  if (receipt.sender !== viewer.id) await readVisibleState(ledger, viewer, id);
  return receipt;
}
