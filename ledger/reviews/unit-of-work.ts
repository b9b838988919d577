import { getNextStep, type Step } from "../../domain/execution/next-step.ts";
import { getRecordedNeedKind } from "../../domain/execution/operator-need.ts";
import type { WokenReview } from "../../domain/execution/queue.ts";
import { RefusalProblem } from "../../domain/presentation/reasons.ts";
import { Problem } from "../../domain/problem.ts";
import { ReviewChange } from "../../domain/review/change.ts";
import { applyReviewClock } from "../../domain/review/clock.ts";
import type { Command, CommandResult } from "../../domain/review/commands/command.ts";
import {
  createNotFoundProblem,
  decideCommand,
} from "../../domain/review/commands/decide-command.ts";
import type { PullRequired } from "../../domain/review/commands/round.ts";
import type { InputScope } from "../../domain/review/input-phases.ts";
import type { ReviewInputs } from "../../domain/review/inputs.ts";
import type { ReviewSnapshot } from "../../domain/review/snapshot.ts";
import { isLive } from "../../domain/review/state.ts";
import { buildRunWrites } from "../calls/target-runs.ts";
import { retainPulledFacts } from "../contexts/retention.ts";
import { storeSelectedFacts } from "../contexts/selected-facts.ts";
import { executeQueryPair } from "../database/deferred-queries.ts";
import { executeWrites } from "../database/writes.ts";
import type { Ledger } from "../ledger.ts";
import { QueueUpdate } from "../queues/queue-update.ts";
import { listDependentReviews } from "../search/tags.ts";
import { applyBudgetChanges } from "./budgets.ts";
import { eraseReviewContent } from "./erasure.ts";
import { requestFanOut } from "./fan-outs.ts";
import { applyHoldChanges, eraseHolds } from "./holds.ts";
import {
  buildResultWrite,
  findStoredResult,
  type IdempotentRequest,
  type StoredRequest,
  selectRequest,
  toIdempotentRequest,
} from "./idempotency.ts";
import { type LoadOptions, loadReviewInputs } from "./input-loader.ts";
import {
  buildInsertWrites,
  buildReviewWrites,
  decodeReviewRow,
  findReviewRow,
  type ReviewRow,
  type StoredReview,
  selectReview,
} from "./persistence.ts";
import { isFromWorkflow, isUnknownToWorkflow, remainsWithoutWorkflow } from "./signal-need.ts";
import {
  getSweepSchedule,
  scheduleImmediately,
  scheduleNextStep,
  scheduleWorkflowStart,
} from "./sweep-schedule.ts";

export interface CommittedCommand extends CommandResult, StoredReview {
  /** The inputs that the command was decided on, plus the content that it stored. */
  inputs: ReviewInputs;
  /** The review's workflow must be signaled. */
  shouldSignal: boolean;
  /** Absent for a repeated request. */
  next?: Step;
}

interface LockedReview {
  row: ReviewRow | undefined;
  heads?: ReviewInputs["heads"];
  storedRequest?: StoredRequest;
}

/** A pending round cannot be claimed, so only later states need their inputs locked. */
function needsLockedInputs(snapshot?: ReviewSnapshot): boolean {
  if (!snapshot) return false;
  return snapshot.state.status !== "pending" || snapshot.state.earlier.length > 0;
}

/** Rolls the transaction back, so that sources are read while no lock is held. */
export class PullRequiredError extends Error {
  readonly contexts: PullRequired["contextsToPull"];

  constructor(contexts: PullRequired["contextsToPull"]) {
    super(`The sources of ${contexts.map(({ key }) => key).join(", ")} must be read first.`);
    this.contexts = contexts;
  }
}

/** The operations of one transaction. They all commit, or none does. */
export class UnitOfWork {
  readonly changedReviewIds = new Set<string>();
  readonly changedQueues = new Set<string>();
  readonly wokenReviews: WokenReview[] = [];
  hasFanOut = false;
  hasErasure = false;
  readonly #ledger: Ledger;
  readonly #pulledKeys: ReadonlySet<string>;
  readonly #newRows = new Map<string, ReviewRow>();
  readonly #lockedHeads = new Map<string, ReviewInputs["heads"]>();

  /** `ledger.db` is the transaction. */
  constructor(ledger: Ledger, pulledKeys: ReadonlySet<string>) {
    this.#ledger = ledger;
    this.#pulledKeys = pulledKeys;
  }

  /** For queries inside the transaction. */
  get ledger(): Ledger {
    return this.#ledger;
  }

  /** The only way to change a review: lock it, load its inputs, decide, append the events. */
  async executeCommand(id: string, command: Command): Promise<CommittedCommand> {
    const request = toIdempotentRequest(command);
    const { row, heads, storedRequest } = await this.#lockReview(id, request?.key);
    if (!row && command.type !== "propose") throw createNotFoundProblem(id);
    const inputs = await this.loadInputs([{ snapshot: row, command }], { heads });
    // Also on a repeated request, which is how a client retries a failed purge.
    if (command.type === "erase") this.hasErasure = true;
    const result =
      row &&
      request &&
      storedRequest &&
      findStoredResult(storedRequest, row.state, request, inputs);
    if (!result) return this.applyCommand(id, command, row, inputs, request);
    const { state, schedule, seq } = row;
    return {
      ...result,
      state,
      schedule,
      seq,
      inputs: applyReviewClock(row, inputs),
      shouldSignal: false,
    };
  }

  /**
   * Executes a proposal whose `id` was just found to be unused. If it is not, the transaction is
   * retried. No idempotency record is stored. The inputs are locked, so a claim in the same
   * transaction need not read them again.
   */
  async openReview(id: string, command: Command & { type: "propose" }): Promise<CommittedCommand> {
    const inputs = await this.loadInputs([{ command }], { lock: true });
    const committed = await this.applyCommand(id, command, undefined, inputs);
    // Only a round that release 0.1.0 opened has this head.
    inputs.heads.set(`fingerprint/${committed.state.round.destination.fingerprint}`, undefined);
    this.#lockedHeads.set(id, inputs.heads);
    return committed;
  }

  /** Inserts the reviews that this transaction has opened, each once and in its final state. */
  async insertNewReviews(): Promise<void> {
    const { db } = this.#ledger;
    for (const row of this.#newRows.values()) await executeWrites(db, buildInsertWrites(db, row));
  }

  async #lockReview(id: string, requestKey?: string): Promise<LockedReview> {
    const newRow = this.#newRows.get(id);
    if (newRow) return { row: newRow, heads: this.#lockedHeads.get(id) };
    if (!requestKey) return { row: await findReviewRow(this.#ledger, id, { lock: true }) };
    const { db, engine } = this.#ledger;
    const [[storedRow], [storedRequest]] = await executeQueryPair(
      db,
      selectReview(db, id, engine === "postgres"),
      selectRequest(db, id, requestKey),
    );
    return { row: storedRow && decodeReviewRow(storedRow), storedRequest };
  }

  /** Loads the inputs of commands on reviews that this transaction has locked. */
  loadInputs(scopes: InputScope[], options?: LoadOptions): Promise<ReviewInputs> {
    const lock = scopes.some(({ snapshot }) => needsLockedInputs(snapshot));
    return loadReviewInputs(this.#ledger, scopes, {
      lock,
      pulledKeys: this.#pulledKeys,
      ...options,
    });
  }

  /** The rest of `executeCommand`. It throws `PullRequiredError` before any write. */
  async applyCommand(
    id: string,
    command: Command,
    row: ReviewRow | undefined,
    loadedInputs: ReviewInputs,
    request?: IdempotentRequest,
  ): Promise<CommittedCommand> {
    const ledger = this.#ledger;
    const { db } = ledger;
    const inputs = applyReviewClock(row, loadedInputs);
    const queueUpdate = new QueueUpdate(ledger, row, command, inputs);
    const { change, result } = decideOrRefuse(await queueUpdate.refreshTicket(), command, inputs);
    if (result.contextsToPull) throw new PullRequiredError(result.contextsToPull);
    const queueWrites = await queueUpdate.applyChange(change, result);
    for (const queue of queueUpdate.changedQueues) this.changedQueues.add(queue);
    const next = getNextStep(change, inputs);
    // The workflow stays open after its last step while the review needs an operator.
    const workflowStep: Step =
      next.step === "done" && getRecordedNeedKind(change) ? { step: "wait" } : next;
    const hadWorkflow = row && (isLive(row.state) || getRecordedNeedKind(row));
    const hasWorkflow = workflowStep.step !== "done" || Boolean(hadWorkflow);
    const hasNoWorkflow = remainsWithoutWorkflow(command, change);
    change.schedule.hasNoWorkflow = hasNoWorkflow || undefined;
    const shouldSignal = hasWorkflow && !hasNoWorkflow && isUnknownToWorkflow(command, row, change);
    let sweep = getSweepSchedule(row);
    if (hasNoWorkflow) sweep = scheduleWorkflowStart(next);
    else if (shouldSignal) sweep = scheduleImmediately(sweep, inputs.wallTime);
    else if (isFromWorkflow(command))
      sweep = scheduleNextStep(workflowStep, sweep, inputs.wallTime);
    if (shouldSignal && command.type === "requeue")
      this.wokenReviews.push({
        id,
        publishWithin: next.step === "publish" ? next.limit : undefined,
      });

    const { writes, nextRow, isChanged } = await buildReviewWrites(db, row, change, sweep);
    if (nextRow.number === undefined) this.#newRows.set(id, nextRow);
    if (request) writes.push(buildResultWrite(db, id, request, result));
    writes.push(...buildRunWrites(db, row?.state, change.state));
    await executeWrites(db, [...writes, ...queueWrites]);
    await retainPulledFacts(db, change);
    await storeSelectedFacts(db, change);
    const holdEffects = await applyHoldChanges(this.#ledger, change, needsLockedInputs(row));
    for (const queue of holdEffects.queues) this.changedQueues.add(queue);
    for (const subject of holdEffects.subjects) await this.#notifyDependents(subject);
    await applyBudgetChanges(ledger, row?.state, change);
    if (isChanged) this.changedReviewIds.add(id);
    if (row?.number !== undefined && command.type === "erase") {
      await eraseReviewContent(ledger, { id, number: row.number });
      await eraseHolds(this.#ledger, row.state);
      inputs.contents.clear();
    }
    return {
      ...result,
      state: change.state,
      schedule: change.schedule,
      seq: nextRow.seq,
      inputs,
      shouldSignal,
      next,
    };
  }

  async #notifyDependents(subject: string): Promise<void> {
    const { db } = this.#ledger;
    if ((await listDependentReviews(db, subject, 0, 1)).length === 0) return;
    await requestFanOut(db, subject);
    this.hasFanOut = true;
  }
}

/** The refusal of a signed decision is stored, so that replaying its JWS later cannot make it count. */
function decideOrRefuse(
  snapshot: ReviewSnapshot | undefined,
  command: Command,
  inputs: ReviewInputs,
): ReturnType<typeof decideCommand> {
  try {
    return decideCommand(snapshot, command, inputs);
  } catch (error) {
    const isSigned = command.type === "decide" && command.signature;
    const isRefusal = error instanceof Problem && error.code !== "unauthenticated";
    if (!isSigned || !isRefusal || !snapshot || snapshot.state.erased) throw error;
    const reason = error instanceof RefusalProblem ? error.reason : error.message;
    const refusal = { code: error.code, reason };
    return { change: new ReviewChange(snapshot, inputs), result: { refusal } };
  }
}
