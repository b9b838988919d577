import type { Call } from "../../domain/api/call.ts";
import type { Action, Lease } from "../../domain/api/requests.ts";
import type { Review } from "../../domain/api/review.ts";
import { getRoundAction, isFinished, pickAction } from "../../domain/api/review-result.ts";
import {
  addEarlierNote,
  allowsReviewedRepeat,
  getCallRun,
  isDeliberateRepeat,
} from "../../domain/calls/repeat.ts";
import {
  buildCallProposal,
  buildCallRevision,
  type CallProposal,
  isSameRequest,
} from "../../domain/calls/request.ts";
import { getAttemptSchedule } from "../../domain/execution/schedule.ts";
import { assertAllowed, mayReadReview } from "../../domain/policy/access.ts";
import { getReviewSummary } from "../../domain/presentation/summary.ts";
import type { Principal } from "../../domain/principal.ts";
import { Problem, type ProblemCode } from "../../domain/problem.ts";
import type { RequestCommand } from "../../domain/review/commands/command.ts";
import { generateSalt } from "../database/chains.ts";
import { deferQuery } from "../database/deferred-queries.ts";
import { defineQuery } from "../database/query-templates.ts";
import type { Ledger } from "../ledger.ts";
import { runInTransaction } from "../reviews/command-transactions.ts";
import { findReviewRow, type StoredReview } from "../reviews/persistence.ts";
import { loadReviewView } from "../reviews/queries.ts";
import type { CommittedCommand, UnitOfWork } from "../reviews/unit-of-work.ts";
import { type CallKeys, deriveCallKeys, findCallReviews } from "./series.ts";
import { hasLaterRun } from "./target-runs.ts";

export interface CallProgress {
  id: string;
  digest: string;
  /** Set if this attempt may run. */
  claim?: Lease & { action: Action };
  /** Absent for a call that was opened and claimed at once. */
  review?: Review;
  /** The review is about an earlier request, and can no longer be revised. */
  isOtherRequest?: boolean;
  /** The commands that must be signaled to the review's workflow. */
  signals: { request: RequestCommand; committed: CommittedCommand }[];
}

type Progress = Omit<CallProgress, "signals">;
/** `Omit`, for each member of the union. */
type CallCommand<Command = RequestCommand> = Command extends unknown
  ? Omit<Command, "sender">
  : never;

/** Rolls back the new review of a repeat that only people may permit, if it turns out to need none. */
class UnreviewedRepeatError extends Error {}

/** Each means that the review cannot be claimed now. The reply then gives its state. */
const unclaimableCodes: ProblemCode[] = [
  "stale",
  "changed",
  "not-approved",
  "expired",
  "conflict",
  "already-used",
];

const insertAttempt = defineQuery((db, key: string, review: string) =>
  db.insertInto("call_attempts").values({ key, review }),
);

/** Finds, opens or revises the review of `call`, and claims it if it can, in one transaction. */
export async function advanceCall(
  ledger: Ledger,
  viewer: Principal,
  call: Call,
): Promise<CallProgress> {
  const proposal = buildCallProposal(call);
  const keys = await deriveCallKeys(ledger, viewer.id, call, proposal);
  const runStep = (triesRepeat: boolean): Promise<CallProgress> =>
    runInTransaction(ledger, async (unit) => {
      const step = new CallStep(unit, viewer, call, proposal, keys);
      return { ...(await step.run(triesRepeat)), signals: step.signals };
    });
  return runStep(true).catch((error) =>
    error instanceof UnreviewedRepeatError ? runStep(false) : Promise.reject(error),
  );
}

class CallStep {
  signals: CallProgress["signals"] = [];
  readonly #unit: UnitOfWork;
  readonly #viewer: Principal;
  readonly #call: Call;
  readonly #proposal: CallProposal;
  readonly #keys: CallKeys;

  constructor(
    unit: UnitOfWork,
    viewer: Principal,
    call: Call,
    proposal: CallProposal,
    keys: CallKeys,
  ) {
    this.#unit = unit;
    this.#viewer = viewer;
    this.#call = call;
    this.#proposal = proposal;
    this.#keys = keys;
  }

  async run(triesRepeat: boolean): Promise<Progress> {
    const { ledger } = this.#unit;
    const [call, proposal] = [this.#call, this.#proposal];
    const { latestId, nextId, isBound } = await findCallReviews(
      ledger,
      this.#viewer.id,
      call,
      this.#keys,
    );
    if (!latestId) return this.#openReview(nextId, proposal);

    const stored = await this.#lockOwnReview(latestId);
    const review = await this.#loadView(stored);
    // An attempt keeps its review, so that a poll or a retry neither undoes a revision nor repeats `again`.
    if (isBound) return this.#claimReview(stored, review);
    const isOtherRequest = !isSameRequest(review, call, proposal);
    if (isOtherRequest && review.you.may.includes("revise")) {
      const body = buildCallRevision(review, proposal, generateSalt());
      const revised = await this.#execute(latestId, { type: "revise", body });
      await this.#bindAttempt(latestId);
      return this.#claimReview(revised, await this.#loadView(revised));
    }
    if (!isFinished(review) && !isOtherRequest) {
      await this.#bindAttempt(latestId);
      return this.#claimReview(stored, review);
    }

    if (call.id === undefined && isFinished(review)) {
      const { state } = stored;
      const repeat = addEarlierNote(proposal, review);
      const isNewRequest =
        isOtherRequest ||
        isDeliberateRepeat(call, review) ||
        (state.attempt && (await hasLaterRun(ledger.db, latestId, getCallRun(state, call))));
      if (isNewRequest) return this.#openReview(nextId, repeat);
      if (triesRepeat && allowsReviewedRepeat(state, ledger.now()))
        return this.#openReview(nextId, repeat, { needsReviewers: true });
    }
    return { id: latestId, digest: review.digest, review, isOtherRequest };
  }

  async #lockOwnReview(id: string): Promise<StoredReview> {
    const viewer = this.#viewer;
    const stored = (await findReviewRow(this.#unit.ledger, id, { lock: true })) as StoredReview;
    const { state } = stored;
    if ((state.via ?? state.proposer) !== viewer.id)
      throw new Problem("conflict", `/id: review ${id} is not ${viewer.id}'s. Choose another ID.`);
    assertAllowed(mayReadReview(state, viewer), `${viewer.id} may no longer see this review.`);
    return stored;
  }

  async #openReview(
    id: string,
    proposal: CallProposal,
    { needsReviewers = false } = {},
  ): Promise<Progress> {
    const request = {
      type: "propose",
      sender: this.#viewer.id,
      body: { ...proposal, id },
    } as const;
    const proposed = this.#addSignal(request, await this.#unit.openReview(id, request));
    const { state, inputs } = proposed;
    const isUnreviewed = state.round.policy.rule === "none";
    if (needsReviewers && isUnreviewed) throw new UnreviewedRepeatError();
    await this.#bindAttempt(id);

    const { digest } = state.round;
    const isClaimable = isUnreviewed && getReviewSummary(proposed, inputs).claimable;
    const claim = isClaimable && (await this.#claim(id, pickAction(proposal), true));
    if (!claim) return { id, digest, review: await this.#loadView(proposed) };
    this.signals = [];
    return { id, digest, claim };
  }

  async #claimReview({ state, schedule }: StoredReview, review: Review): Promise<Progress> {
    const { id, digest, execution, version } = review;
    const { operation, attemptId, inspect, after } = this.#call;
    const progress = { id, digest, review };
    const action = getRoundAction(review);
    if (!action) return progress;
    // The reply to this attempt's claim was lost. Once its lease has expired, the outcome is unknown.
    const lease = state.attempt && getAttemptSchedule(schedule, state.attempt).lease;
    if (execution.status === "running" && lease?.sendId === attemptId) {
      const renewal = await this.#tryLease(id, { type: "heartbeat", body: {} });
      return { ...progress, claim: renewal && { ...renewal, action } };
    }
    if (!execution.claimable) return progress;
    if (action.operation !== operation) {
      const body = {
        id: `refused-${review.round}`,
        text: `Not run. This caller runs only ${operation}.`,
      };
      await this.#tryLease(id, { type: "comment", body });
      return progress;
    }
    if (inspect && after !== version) return progress;
    return { ...progress, claim: await this.#claim(id, action) };
  }

  async #claim(id: string, action: Action, defersWorkflow = false): Promise<Progress["claim"]> {
    const body = { id: this.#call.attemptId, ...action };
    const lease = await this.#tryLease(id, { type: "claim", body, defersWorkflow });
    return lease && { ...lease, action };
  }

  /** A refused command has written nothing, so the transaction continues. */
  async #tryLease(id: string, command: CallCommand): Promise<Lease | undefined> {
    try {
      const { lease, next } = await this.#execute(id, command);
      // A stored lease, which has no `next`, is of a claim that has ended.
      return next && lease;
    } catch (error) {
      if (error instanceof Problem && unclaimableCodes.includes(error.code)) return undefined;
      throw error;
    }
  }

  async #execute(id: string, command: CallCommand): Promise<CommittedCommand> {
    const request = { ...command, sender: this.#viewer.id };
    return this.#addSignal(request, await this.#unit.executeCommand(id, request));
  }

  #addSignal(request: RequestCommand, committed: CommittedCommand): CommittedCommand {
    if (committed.shouldSignal) this.signals.push({ request, committed });
    return committed;
  }

  async #bindAttempt(review: string): Promise<void> {
    const { db } = this.#unit.ledger;
    await deferQuery(db, insertAttempt(db, this.#keys.attempt, review));
  }

  #loadView(stored: StoredReview): Promise<Review> {
    return loadReviewView(this.#unit.ledger, this.#viewer, stored, {});
  }
}
