import type { Activity } from "./activity.ts";
import { listCallerOperations, makeCall } from "./calls.ts";
import * as clients from "./clients.ts";
import { submitDecision, submitEditAndApproval, submitOverride } from "./decisions.ts";
import * as environment from "./environment.ts";
import { assertMatchesModel } from "./invariants.ts";
import { assertSweepSchedule } from "./liveness.ts";
import { listSkippedRoles } from "./model/override.ts";
import { findOverride } from "./model/policy.ts";
import { isOpen, isUnsettled, minuteMs, type Review } from "./model/types.ts";
import { deliverHeldRequest, stepActivity } from "./network.ts";
import { changeConfiguredPrincipals, changeDelegation, writeFreeze } from "./rule-environment.ts";
import { appendTrace, type Simulation } from "./simulation.ts";
import { advanceWorkflow, crashActivity, startActivity } from "./workers.ts";

/** Returns a step's probability weight in the current state, and the function that runs it. */
type StepGenerator = (
  simulation: Simulation,
  reviews: Review[],
) => [weight: number, runStep: () => unknown];

/** The step may select any review, but usually one that satisfies `isApplicable`. */
const defineReviewStep =
  (
    weight: number,
    isApplicable: (review: Review, simulation: Simulation) => unknown,
    runStep: (simulation: Simulation, review: Review) => unknown,
  ): StepGenerator =>
  (simulation, reviews) => {
    const { random, model } = simulation;
    const candidates = reviews.filter((review) => isApplicable(review, simulation));
    const weightFactor = candidates.length > 0 ? 1 : reviews.length > 0 ? 0.03 : 0;
    const pickReview = () =>
      random.pickOne(candidates.length > 0 && random.nextBoolean(0.93) ? candidates : reviews);
    return [weight * weightFactor, () => runStep(simulation, model.projectReview(pickReview().id))];
  };

const defineActivityStep =
  (
    weight: number,
    isPaused: boolean,
    runStep: (simulation: Simulation, activity: Activity) => unknown,
  ): StepGenerator =>
  (simulation) => {
    const candidates = simulation.activities.filter(
      (activity) => Boolean(activity.isPaused) === isPaused,
    );
    return [
      weight * candidates.length,
      () => runStep(simulation, simulation.random.pickOne(candidates)),
    ];
  };

const defineGlobalStep =
  (
    getWeight: (simulation: Simulation, reviews: Review[]) => number,
    runStep: (simulation: Simulation) => unknown,
  ): StepGenerator =>
  (simulation, reviews) => [getWeight(simulation, reviews), () => runStep(simulation)];

const isActive = (review: Review) => isOpen(review) || isUnsettled(review.run);
const hasCallerDestination = ({ round }: Review) => round.destination === "caller";
const isUnknown = ({ run }: Review) => run?.status === "unknown";
const hasFailed = ({ run, status }: Review) => run?.status === "failed" && status === "approved";
const isStale = (review: Review, { model }: Simulation) =>
  isOpen(review) && model.getStaleness(review) === "stale";
const isReady = (review: Review, { model }: Simulation) =>
  review.status === "approved" && isActive(review) && model.mayExecute(review);
const isRecentlyClaimed = ({ run }: Review, { model }: Simulation) =>
  model.now < run!.claimedAt + 40 * minuteMs;
const mayReportLate = ({ id }: Review, { activities, claimants }: Simulation) =>
  [...activities, ...claimants].some(({ review }) => review === id);
const isSendable = (review: Review, simulation: Simulation) =>
  !hasCallerDestination(review) &&
  isReady(review, simulation) &&
  !review.run?.leaseEndsAt &&
  !review.run?.acceptedAt &&
  (!isUnknown(review) ||
    (review.round.destination.includes("deduplicating") && isRecentlyClaimed(review, simulation)));

const awaitsFence = (review: Review, simulation: Simulation) =>
  isUnknown(review) &&
  review.round.destination === "lookup-fencing" &&
  isRecentlyClaimed(review, simulation);

const isPartlyApproved = ({ status, round }: Review) =>
  status === "pending" && round.votes.some(({ verdict }) => verdict === "approve");

const mayCarryApproval = (review: Review) =>
  isOpen(review) &&
  review.round.policy.carry &&
  review.round.votes.length > 0 &&
  review.round.votes.every(({ verdict, carried }) => verdict === "approve" && !carried);

const hasOpenRejection = (review: Review) =>
  isOpen(review) && review.round.votes.some(({ verdict }) => verdict === "reject");

/** Crashes an activity at a call that is too rare for the general crash step to reach. */
const defineCrashStep = (weight: number, callName: string): StepGenerator => {
  const findActivity = ({ activities }: Simulation) =>
    activities.find(({ call }) => call?.name === callName);
  return defineGlobalStep(
    (simulation) => {
      const call = findActivity(simulation)?.call;
      // Fewer activities survive until the call has a result.
      return call ? weight * (call.result ? 2 : 1) : 0;
    },
    (simulation) => crashActivity(simulation, findActivity(simulation)!),
  );
};

const findFencedRequest = ({ destination }: Simulation) =>
  destination.heldRequests.find(({ operationId }) =>
    destination.fencedOperationIds.has(operationId),
  );

const togglePaused = (simulation: Simulation, activity: Activity) => {
  activity.isPaused = !activity.isPaused;
  appendTrace(simulation, activity.review, activity.name, activity.isPaused ? "pauses" : "resumes");
};
const wakeWorkflow = (simulation: Simulation, { id }: Review) => advanceWorkflow(simulation, id);
const startPublish = (simulation: Simulation, { id }: Review) =>
  startActivity(simulation, "publish", id);
const startReconcile = (simulation: Simulation, { id }: Review) =>
  startActivity(simulation, "reconcile", id);

const startPoll = (simulation: Simulation, { id }: Review) => startActivity(simulation, "poll", id);

const decisionSteps: StepGenerator[] = [
  defineReviewStep(16, ({ status }) => status === "pending", submitDecision),
  defineReviewStep(1.5, isOpen, submitDecision),
  defineReviewStep(20, isPartlyApproved, submitDecision),
  defineReviewStep(
    3.5,
    (review) => isOpen(review) && review.round.votes.length > 0,
    clients.reviseReview,
  ),
  defineReviewStep(
    1.5,
    ({ status }) => status === "rejected" || status === "expired",
    clients.reviseReview,
  ),
  defineReviewStep(6, mayCarryApproval, clients.reviseReview),
  defineReviewStep(0.5, hasCallerDestination, clients.claimApproval),
  defineReviewStep(
    3,
    (review, { model }) =>
      hasCallerDestination(review) &&
      review.status === "approved" &&
      !review.run &&
      !model.mayExecute(review),
    clients.claimApproval,
  ),
  defineReviewStep(0.3, isActive, clients.addComment),
  defineReviewStep(0.3, isActive, clients.relabelReview),
  defineReviewStep(
    3,
    (review) => isOpen(review) && review.round.editors.length > 0,
    clients.reviseReview,
  ),
  defineGlobalStep(
    (_, reviews) => (reviews.some(hasOpenRejection) ? 4 : 0),
    environment.changeConfiguration,
  ),
  defineGlobalStep(
    (_, reviews) => (reviews.some(hasOpenRejection) ? 3 : 0),
    environment.writeFacts,
  ),
  defineReviewStep(0.4, isActive, clients.withdrawReview),
  defineGlobalStep(() => 1.5, environment.writeFacts),
  defineGlobalStep(({ source }) => (source.isDown ? 5 : 1.2), environment.changeSource),
  defineGlobalStep(({ model }) => (model.revoked.size > 0 ? 6 : 0.8), environment.changeGrants),
  defineGlobalStep(() => 0.5, environment.changeConfiguration),
];

const isOverridden = ({ round }: Review) => findOverride(round.votes);
const isHeld = (review: Review, { model }: Simulation) =>
  isOpen(review) &&
  review.status === "approved" &&
  model.listWaitReasons(review).includes("precondition");

const isOverridable = (review: Review, simulation: Simulation) =>
  isHeld(review, simulation) &&
  review.round.policy.override &&
  !isOverridden(review) &&
  review.round.terms.preconditions?.some(({ overridable }) => overridable);

const findDelegatedVote = (review: Review) =>
  isOpen(review) ? review.round.votes.find(({ delegator }) => delegator) : undefined;
const awaitsManager = (review: Review) =>
  isOpen(review) && Object.values(review.round.policy.assignees ?? {}).includes("proposer.manager");

const ruleSteps: StepGenerator[] = [
  defineReviewStep(2, (review) => isOpen(review) && review.round.policy.override, submitOverride),
  defineReviewStep(1.5, isHeld, submitOverride),
  defineReviewStep(15, isOverridable, submitOverride),
  defineReviewStep(1.5, (review) => isOpen(review) && isOverridden(review), submitDecision),
  defineReviewStep(
    4,
    (review) => review.run && isOverridden(review) && listSkippedRoles(review.round).length > 0,
    submitDecision,
  ),
  defineReviewStep(
    4,
    ({ status, round }) => status === "pending" && round.policy.editorMayApprove,
    submitEditAndApproval,
  ),
  defineReviewStep(0.7, isOpen, submitEditAndApproval),
  defineGlobalStep(({ model }) => (model.delegations.length < 3 ? 6 : 1.5), changeDelegation),
  defineGlobalStep(
    ({ model }) => (model.getContext("freeze:all").facts?.active === false ? 1 : 3),
    writeFreeze,
  ),
  defineReviewStep(8, findDelegatedVote, (simulation, review) =>
    changeDelegation(simulation, findDelegatedVote(review)?.person),
  ),
  defineGlobalStep(
    (_, reviews) => (reviews.some(awaitsManager) ? 4 : 1),
    changeConfiguredPrincipals,
  ),
  defineGlobalStep(() => 0.7, environment.writeFacts),
];

const executionSteps: StepGenerator[] = [
  defineGlobalStep(
    (_, reviews) => (reviews.filter(isActive).length < 4 ? 6 : 0.7),
    clients.proposeReview,
  ),
  defineReviewStep(
    7,
    (review, simulation) =>
      hasCallerDestination(review) && !review.run && isReady(review, simulation),
    clients.claimApproval,
  ),
  defineGlobalStep(
    (simulation) => (listCallerOperations(simulation).length > 0 ? 10 : 0),
    makeCall,
  ),
  defineGlobalStep(({ claimants }) => 2 * claimants.length, clients.stepClaimant),
  defineReviewStep(1, isUnknown, clients.settleOutcome),
  defineReviewStep(
    1.5,
    (review, simulation) => isUnknown(review) && mayReportLate(review, simulation),
    clients.settleOutcome,
  ),
  defineReviewStep(
    8,
    (review, simulation) => hasFailed(review) && mayReportLate(review, simulation),
    clients.reviseReview,
  ),
  defineReviewStep(0.2, hasFailed, clients.settleOutcome),
  defineReviewStep(0.7, isUnknown, clients.requestReconciliation),
  defineReviewStep(4, hasFailed, clients.retryExecution),
  defineReviewStep(1.5, hasFailed, clients.reviseReview),
  defineReviewStep(0.3, (review) => !isActive(review) && !review.erased, clients.eraseReview),
  defineGlobalStep(({ acknowledged }) => Math.min(1, acknowledged.length), clients.repeatRequest),

  defineReviewStep(3, isActive, (simulation, { id }) => assertMatchesModel(simulation, id)),
  defineReviewStep(1.5, isActive, wakeWorkflow),
  defineReviewStep(5, isStale, wakeWorkflow),
  defineReviewStep(8, isSendable, startPublish),
  defineReviewStep(1.5, isActive, startPublish),
  defineReviewStep(1.5, isUnknown, startReconcile),
  defineReviewStep(10, ({ run }) => run?.acceptedAt && isUnsettled(run), startPoll),
  defineReviewStep(
    8,
    (review, simulation) =>
      isUnknown(review) &&
      isRecentlyClaimed(review, simulation) &&
      !["caller", "plain"].includes(review.round.destination),
    startReconcile,
  ),
  defineReviewStep(8, awaitsFence, (simulation, review) =>
    simulation.random.nextBoolean(0.5)
      ? environment.advanceClock(simulation)
      : startReconcile(simulation, review),
  ),
  defineActivityStep(40, false, stepActivity),
  defineActivityStep(3, false, crashActivity),
  defineCrashStep(20, "fence"),
  defineCrashStep(8, "poll"),
  defineActivityStep(2.5, false, togglePaused),
  defineActivityStep(0.5, true, togglePaused),
  defineReviewStep(
    20,
    (review, simulation) => isUnknown(review) && isSendable(review, simulation),
    (simulation, { id }) =>
      startActivity(simulation, simulation.random.pickOne(["reconcile", "publish"]), id),
  ),
  defineGlobalStep(
    ({ destination }) => 0.3 * destination.heldRequests.length,
    (simulation) =>
      deliverHeldRequest(
        simulation,
        simulation.random.pickOne(simulation.destination.heldRequests),
      ),
  ),
  defineGlobalStep(
    (simulation) => (findFencedRequest(simulation) ? 20 : 0),
    (simulation) => deliverHeldRequest(simulation, findFencedRequest(simulation)!),
  ),
  defineGlobalStep(({ model }) => (model.pausedOperation ? 2.5 : 0.5), environment.togglePause),
  defineGlobalStep(() => 1.2, assertSweepSchedule),
  defineGlobalStep(() => 9, environment.advanceClock),
];

/**
 * Each simulation scales the step weights randomly, so a step that is rare in one is common in
 * another.
 */
export function createStepRunner(simulation: Simulation) {
  const { random, model } = simulation;
  const createWeightAssigner = (weightFactor: number) => (generateStep: StepGenerator) => ({
    generateStep,
    weightFactor: weightFactor * random.pickOne([0.4, 1, 1, 2]),
  });
  const generators = [
    ...decisionSteps.map(createWeightAssigner(simulation.isExecutionFocused ? 0.3 : 1)),
    ...executionSteps.map(createWeightAssigner(1)),
    ...(simulation.hasRules ? ruleSteps.map(createWeightAssigner(1)) : []),
  ];
  return () => {
    const reviews = [...model.reviews.values()];
    const options = generators.map(({ generateStep, weightFactor }) => {
      const [weight, runStep] = generateStep(simulation, reviews);
      return { weight: weight * weightFactor, runStep };
    });
    let remainingWeight =
      random.nextFraction() * options.reduce((sum, { weight }) => sum + weight, 0);
    for (const { weight, runStep } of options) {
      remainingWeight -= weight;
      if (remainingWeight < 0) return runStep();
    }
  };
}
