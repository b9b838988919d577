import { evaluateAssignment, isDeciderExcluded } from "./assignment.ts";
import { updateReservations } from "./budgets.ts";
import { keepsEdit } from "./editors.ts";
import { buildScope, isSelfWritten } from "./expressions.ts";
import { evaluateVotes, listCarriedVotes, listPolicyRoles } from "./policy.ts";
import { listPreconditionStatuses } from "./preconditions.ts";
import { updateApprovalNumber } from "./queue.ts";
import {
  findKeptPolicy,
  getLastReviewed,
  listReadKeys,
  resolveOperation,
  selectRoute,
  serializeOperation,
} from "./routes.ts";
import type { Delegation, PrincipalEntry, Reservation } from "./rule-types.ts";
import { getExclusiveKey } from "./target-pattern.ts";
import {
  type Action,
  type Context,
  type Dependency,
  type Draft,
  extractAction,
  type Facts,
  hasEffect,
  isJsonEqual,
  isOpen,
  isPulled,
  isUnsettled,
  listRuns,
  listTruthyKeys,
  type ModelConfiguration,
  minuteMs,
  parseDurationMs,
  type Review,
  type Round,
  type Run,
  selectFacts,
} from "./types.ts";

/**
 * The reference model: Countersign's expected state, in plain objects. The ledger compares
 * revisions and versions on demand; the model instead marks every affected review at the time of a
 * change.
 */
export class Model {
  now = Date.UTC(2030, 0);
  configuration: ModelConfiguration;
  readonly reviews = new Map<string, Review>();
  readonly contexts = new Map<string, Context>();
  /** The open circuit breakers, by destination. */
  readonly breakers = new Map<string, { retryAt: number }>();
  approvalCount = 0;
  /** The ID of the review of each new run, oldest first. */
  readonly claimOrder: string[] = [];
  /** An operation, or `*`. */
  pausedOperation?: string;
  readonly revoked = new Set<string>();
  readonly entries = new Map<string, PrincipalEntry>();
  delegations: Delegation[] = [];
  reservations: Reservation[] = [];
  /** The outcomes that other reviews of the same action must be shown, oldest first. */
  announcedOutcomes: {
    reviewId: string;
    operationId: string;
    action: Action;
    isIncomplete: boolean;
  }[] = [];

  constructor(configuration: ModelConfiguration) {
    this.configuration = configuration;
  }

  getContext(key: string) {
    if (!this.contexts.has(key)) this.contexts.set(key, { revision: 0 });
    return this.contexts.get(key)!;
  }

  hasFacts({ key, fields }: Dependency) {
    const context = this.getContext(key);
    const isCovered = !context.fields || fields?.every((field) => context.fields?.includes(field));
    return Boolean(context.facts && isCovered);
  }

  /** `writer` is undefined for a source. */
  writeFacts(key: string, facts?: Facts, writer?: string) {
    const context = this.getContext(key);
    const isUnchanged = context.revision > 0 && isJsonEqual(context.facts, facts);
    const isNewWriter = writer && !context.writers?.includes(writer);
    for (const { round } of this.reviews.values()) {
      const dependency = round.dependencies.find((other) => other.key === key);
      if (
        dependency &&
        (!isJsonEqual(selectFacts(dependency, context.facts), selectFacts(dependency, facts)) ||
          (isNewWriter && round.untrustedKeys.includes(key)))
      )
        round.changedContextKeys.push(key);
    }
    context.writers = writer ? [...((isUnchanged && context.writers) || []), writer] : undefined;
    if (isUnchanged) return;
    context.facts = facts;
    context.revision += 1;
  }

  /** The latest announced outcome of `action` in another review. */
  findAnnouncedOutcome(reviewId: string | undefined, action: Action) {
    return this.announcedOutcomes.findLast(
      (outcome) =>
        outcome.reviewId !== reviewId && isJsonEqual(outcome.action, extractAction(action)),
    );
  }

  wasIncomplete(reviewId: string | undefined, action: Action) {
    return this.findAnnouncedOutcome(reviewId, action)?.isIncomplete;
  }

  /** Drops the outcomes of the erased review's actions, unless another review still has them. */
  eraseReview(review: Review) {
    review.erased = true;
    const includesAction = (actions: Action[], action: Action) =>
      actions.some((other) => isJsonEqual(extractAction(other), action));
    const erasedActions = [review.round.draft, ...listRuns(review).map(({ action }) => action)];
    const actionsInUse = [...this.reviews.values()].flatMap(({ erased, round }) =>
      erased ? [] : [round.draft, ...round.rejectedActions],
    );
    this.announcedOutcomes = this.announcedOutcomes.filter(
      ({ action }) =>
        !includesAction(erasedActions, action) || includesAction(actionsInUse, action),
    );
  }

  /**
   * Returns undefined if the configuration refuses `draft`. An action that has waited for people,
   * that they rejected or that was incomplete gets a reviewed policy.
   */
  routeNextRound(review: Review, draft: Draft) {
    const { policies } = this.configuration;
    const operation = resolveOperation(this, draft);
    const { policyName, budget, hasFailure } = operation ? selectRoute(this, review, draft) : {};
    if (!operation || !policyName) return undefined;
    const serializedOperation = serializeOperation(this, draft.operation);
    const route = { ...operation, serializedOperation, hasFailure };
    const keptPolicy =
      policies[policyName].stages.length === 0 &&
      (findKeptPolicy(this, review, draft) ??
        (this.wasIncomplete(review.id, draft) && { policyName: "usual", policy: policies.usual }));
    if (!keptPolicy) return { ...route, policyName, policy: policies[policyName], budget };
    const current = policies[keptPolicy.policyName];
    return {
      ...route,
      policyName: keptPolicy.policyName,
      policy: current.stages.length > 0 ? current : keptPolicy.policy,
      budget: budget && { ...budget, isReserved: false },
    };
  }

  /** A change in a budget's usage is not enough to reroute a round, or to block it. */
  hasRouteInputChanged({ round }: Review) {
    return (
      !this.configuration.operations[round.draft.operation] ||
      serializeOperation(this, round.draft.operation) !== round.serializedOperation ||
      round.changedContextKeys.length > 0
    );
  }

  isRerouted(review: Review) {
    const { round } = review;
    const route = this.routeNextRound(review, round.draft)!;
    const hasInputChanged = this.hasRouteInputChanged(review);
    const keys = ["policyName", "policy", "destination", "requiredKeys", "terms"];
    return hasInputChanged && keys.some((key) => !isJsonEqual(route[key], round[key]));
  }

  assignReviewers(review: Review, { policy, draft, requiredKeys }: Round) {
    return evaluateAssignment(policy, buildScope(this, review, draft, requiredKeys));
  }

  /** `blocked` means that the round is stale and the next one cannot open. */
  getStaleness(review: Review) {
    const { round, proposer } = review;
    const route = this.routeNextRound(review, round.draft);
    const isReassigned = !isJsonEqual(round.assignment, this.assignReviewers(review, round));
    const mustReopen =
      this.hasRouteInputChanged(review) || isReassigned || round.duplicateSucceeded;
    if (!route) return mustReopen ? "blocked" : undefined;
    const dependencies = [...round.dependencies, ...route.dependencies];
    if (dependencies.some(({ key }) => !this.getContext(key).facts)) return "blocked";
    if (round.duplicateSucceeded && route.policy.stages.length === 0) return "blocked";
    const isRerouted = this.isRerouted(review);
    const roles = listPolicyRoles(isRerouted ? route.policy : round.policy);
    if (round.votes.some(({ verdict, role }) => verdict === "reject" && !roles.includes(role)))
      return "blocked";
    const isUnstable =
      round.policy.stages.length === 0 &&
      round.rapidReopenCount >= 3 &&
      round.changedContextKeys.some(isPulled) &&
      this.now < round.openedAt + 60 * minuteMs;
    if (isUnstable && !isRerouted) return "blocked";
    const hasChanged = round.changedContextKeys.length > 0 || round.duplicateSucceeded;
    if (!isRerouted && !isReassigned && !hasChanged) return undefined;
    return this.revoked.has(proposer) ? "blocked" : "stale";
  }

  openRound(review: Review, draft: Draft, revision: number, author: string) {
    const before: Round | undefined = review.round;
    const isReopening = before?.revision === revision;
    let editors = before?.editors ?? [];
    if (before && !isReopening) {
      const edits = review.edits ?? [];
      const isUnchanged = isJsonEqual(before.draft, draft);
      const isResubmission =
        isUnchanged &&
        (review.run || review.status === "expired") &&
        before.votes.every(({ verdict }) => verdict !== "reject");
      const remainingEdits = edits.filter(
        (edit, index) => index < edits.length - 10 || keepsEdit(edit.before, edit.after, draft),
      );
      editors = [
        ...remainingEdits.map((edit) => edit.author),
        ...(isUnchanged ? editors : []),
        ...(isResubmission ? [] : [author]),
      ];
      const last = edits.at(-1);
      review.edits =
        last?.author === author
          ? edits.with(-1, { ...last, after: draft })
          : [...edits, { author, before: before.draft, after: draft }];
    }
    const isRapid =
      isReopening &&
      !this.isRerouted(review) &&
      !before.duplicateSucceeded &&
      this.now < before.openedAt + minuteMs;
    const round: Round = {
      ...this.routeNextRound(review, draft)!,
      lastReviewed: getLastReviewed(before),
      assignment: {},
      untrustedKeys: [],
      followUps: [],
      reviewId: review.id,
      editors,
      rejectedActions: before?.rejectedActions ?? [],
      rapidReopenCount: isRapid ? before.rapidReopenCount + 1 : 0,
      number: (before?.number ?? 0) + 1,
      revision,
      author,
      openedAt: this.now,
      draft,
      votes: [],
      escalatedStages: [],
      changedContextKeys: [],
      claimCount: 0,
    };
    round.assignment = this.assignReviewers(review, round);
    round.untrustedKeys = listReadKeys(round).filter((key) => isSelfWritten(this, review, key));
    const repeatsDuplicate =
      before && isJsonEqual(extractAction(before.draft), extractAction(draft))
        ? before.duplicateSucceeded
        : this.wasIncomplete(review.id, draft);
    if (before?.claimCount === 0 && review.status !== "expired" && !repeatsDuplicate)
      round.votes = listCarriedVotes(before, round);
    for (const vote of isReopening
      ? before.votes.filter(({ verdict }) => verdict === "reject")
      : []) {
      const stages = round.policy.stages.map((stage) =>
        listPolicyRoles({ stages: [stage] }).includes(vote.role),
      );
      round.votes.push({ ...vote, stage: stages[vote.stage] ? vote.stage : stages.indexOf(true) });
    }
    this.archiveRun(review);
    review.round = round;
    review.rounds = [...review.rounds, { policy: round.policy, assignment: round.assignment }];
    review.status = "pending";
  }

  archiveRun(review: Review) {
    if (review.run) review.previousRuns = [...review.previousRuns, review.run];
    review.run = undefined;
  }

  listValidVotes(round: Round) {
    return round.votes.filter(
      (vote) =>
        !["approve", "override"].includes(vote.verdict) ||
        (!vote.revoked &&
          !isDeciderExcluded(this, round, vote) &&
          this.now < vote.at + parseDurationMs(round.policy.approvalLasts)),
    );
  }

  isPastWindow({ draft }: Round) {
    return draft.notAfter !== undefined && this.now >= Date.parse(draft.notAfter);
  }

  /** Every reason why the approval does not hold, as refusal codes. */
  listApprovalViolations(review: Review) {
    const { round, status, proposer, via } = review;
    const lacksVotes = evaluateVotes(round, this.listValidVotes(round)).status !== "approved";
    return listTruthyKeys({
      "already-used": review.previousRuns.some(hasEffect),
      expired:
        status === "expired" ||
        this.isPastWindow(round) ||
        (lacksVotes && round.policy.approvalLasts),
      "not-approved": lacksVotes || status !== "approved",
      stale: this.getStaleness(review),
      forbidden: this.revoked.has(proposer) || (via && this.revoked.has(via)),
    });
  }

  /** Every reason why an approved action must wait. */
  listWaitReasons(review: Review) {
    const { id } = review;
    const { draft, dependencies } = review.round;
    const exclusiveKey = getExclusiveKey(this.configuration, draft);
    const others = [...this.reviews.values()]
      .filter((other) => other.id !== id && isUnsettled(other.run))
      .map(({ run }) => run as Run);
    return listTruthyKeys({
      pause: this.pausedOperation === "*" || this.pausedOperation === draft.operation,
      notBefore: draft.notBefore && this.now < Date.parse(draft.notBefore),
      "unreadable source": dependencies.some(({ key }) => this.getContext(key).isUnreadable),
      "ambiguous version": dependencies.some(({ key }) => this.getContext(key).isAmbiguous),
      precondition: listPreconditionStatuses(this, review).includes("unmet"),
      "duplicate action": others.some(({ action }) => isJsonEqual(action, extractAction(draft))),
      "exclusive target": exclusiveKey && others.some((run) => run.exclusiveKey === exclusiveKey),
    });
  }

  mayExecute(review: Review) {
    return (
      this.listApprovalViolations(review).length === 0 && this.listWaitReasons(review).length === 0
    );
  }

  /** Applies lease expiry, approval expiry, deadlines and escalation as of `now`. */
  applyElapsedTime(review: Review) {
    const { run, round } = review;
    if (run?.leaseEndsAt && this.now >= run.leaseEndsAt) {
      run.leaseEndsAt = undefined;
      if (!run.acceptedAt) run.status = "unknown";
    }
    if (
      run?.status === "running" &&
      run.unresolvedSends.length === 0 &&
      this.listApprovalViolations(review).length > 0
    )
      run.status = "failed";

    const effectiveRun = review.previousRuns.find(hasEffect);
    if (effectiveRun && (!run || run.status === "failed")) {
      this.archiveRun(review);
      review.previousRuns = review.previousRuns.filter((other) => other !== effectiveRun);
      review.run = effectiveRun;
      if (effectiveRun.round !== round.number) review.status = "withdrawn";
    }
    if (!isOpen(review)) return;

    round.votes = this.listValidVotes(round);
    const { status, activeStageIndex } = evaluateVotes(round, round.votes);
    const isOverdue =
      status === "pending" &&
      this.now >= round.openedAt + parseDurationMs(round.policy.decideWithin);
    review.status = isOverdue || this.isPastWindow(round) ? "expired" : status;
    if (review.status !== "pending" || activeStageIndex === undefined) return;
    const earlierStageApprovals = round.votes.filter(
      (vote) => vote.stage < activeStageIndex && vote.verdict === "approve",
    );
    const stageStartedAt = Math.max(round.openedAt, ...earlierStageApprovals.map(({ at }) => at));
    const isDue =
      this.now >=
      stageStartedAt + parseDurationMs(round.policy.stages[activeStageIndex]?.escalate?.after);
    if (isDue && !round.escalatedStages.includes(activeStageIndex))
      round.escalatedStages = [...round.escalatedStages, activeStageIndex];
  }

  /** Returns a copy of review `id` as it would be after a commit at `now`. */
  projectReview(id: string) {
    const review = this.reviews.get(id)!;
    const copy = { ...review, round: { ...review.round }, run: review.run && { ...review.run } };
    this.applyElapsedTime(copy);
    return copy;
  }

  commitChange(id: string, change?: (review: Review) => void) {
    const review = this.reviews.get(id)!;
    const knownRuns = listRuns(review);
    this.applyElapsedTime(review);
    change?.(review);
    this.applyElapsedTime(review);
    if (review.run && !knownRuns.includes(review.run)) this.claimOrder.push(id);
    updateApprovalNumber(this, review);
    updateReservations(this, review);
  }
}
