import { isDeciderExcluded } from "./assignment.ts";
import { listDeciders } from "./delegation.ts";
import { exceedsEditableFields, listEditLimits } from "./editable-fields.ts";
import { applyObservation, setRunStatus, startSend } from "./execution.ts";
import { isSelfWritten } from "./expressions.ts";
import type { Model } from "./model.ts";
import { findOverrideRole } from "./override.ts";
import { lacksHumanProposer } from "./principals.ts";
import { type Expectation, isRelayRevoked } from "./refusals.ts";
import { listReadKeys, resolveOperation, selectRoute } from "./routes.ts";
import {
  type Action,
  type Actor,
  type Draft,
  destinationLimits,
  extractAction,
  hasEffect,
  isJsonEqual,
  isOpen,
  isPulled,
  isUnsettled,
  listRuns,
  listTruthyKeys,
  parseDurationMs,
  principals,
  type Review,
  type Run,
} from "./types.ts";

const isProposer = (model: Model, { proposer, via }: Review, name: string) =>
  (name === proposer || name === via) && !model.revoked.has(name);
const isOperator = (name: string) => name === "ops" || name === "admin";
const findRun = (review: Review, operationId: string) =>
  listRuns(review).find((run) => run.operationId === operationId) as Run;

function listDraftRefusals(model: Model, review: Review, draft: Draft) {
  const { proposer } = review;
  const operation = resolveOperation(model, draft);
  const refusal = operation ? selectRoute(model, review, draft).refusal : "invalid";
  const missingDependencies = (operation?.dependencies ?? draft.contexts).filter(
    (dependency) => !model.hasFacts(dependency),
  );
  return listTruthyKeys({
    forbidden:
      !principals[proposer]?.proposes || model.revoked.has(proposer) || refusal === "forbidden",
    invalid:
      refusal === "invalid" ||
      lacksHumanProposer(model, proposer, draft) ||
      typeof draft.payload.text !== "string" ||
      (draft.notAfter && Date.parse(draft.notAfter) <= model.now) ||
      missingDependencies.some(({ key }) => !isPulled(key)),
    unavailable: missingDependencies.some(({ key }) => isPulled(key)),
  });
}

const listFinalStateRefusals = ({ run, status }: Review) =>
  listTruthyKeys({
    "already-used": run && run.status !== "failed",
    conflict: status === "answered" || status === "withdrawn",
  });

const listAwaitedRefusals = (review: Review) =>
  listTruthyKeys({
    conflict: review.id.endsWith("-awaited") && !isOpen(review) && !isUnsettled(review.run),
  });

export function getProposeExpectation(
  model: Model,
  review: Review,
  draft: Draft,
  pinnedRevision?: number,
): Expectation {
  const isPinOutdated =
    pinnedRevision !== undefined &&
    pinnedRevision !== model.getContext(draft.contexts[0]!.key).revision;
  return {
    refusals: [
      ...listDraftRefusals(model, review, draft),
      ...listTruthyKeys({ forbidden: isRelayRevoked(model, review), stale: isPinOutdated }),
    ],
  };
}

/** Whether the edit would need no reviewer, or would expose facts that the round does not. */
function exceedsEditorRights(model: Model, review: Review, draft: Draft) {
  const { dependencies } = review.round;
  const route = model.routeNextRound(review, draft);
  const isShown = ({ key, fields }: (typeof dependencies)[number]) =>
    dependencies.some(
      (shown) =>
        shown.key === key &&
        (!shown.fields || fields?.every((field) => shown.fields?.includes(field))),
    );
  return route && (route.policy.stages.length === 0 || !route.dependencies.every(isShown));
}

/** Every reason why `actor` may not revise the review, whatever the revision. */
export function listEditorRefusals(model: Model, review: Review, actor: Actor) {
  const { person } = actor;
  const isAllowed =
    isProposer(model, review, person) ||
    listDeciders(model, review, person).some(
      (decider) => !isDeciderExcluded(model, review.round, decider),
    );
  return [
    ...listFinalStateRefusals(review),
    ...listAwaitedRefusals(review),
    ...listTruthyKeys({ forbidden: !isAllowed || isRelayRevoked(model, actor) }),
  ];
}

/** Whether facts that only the revision's senders and the proposer wrote would choose its reviewers. */
function reliesOnOwnFacts(model: Model, review: Review, { person, via }: Actor, draft: Draft) {
  const { round } = review;
  const route = model.routeNextRound(review, draft);
  if (!route) return false;
  const keepsPolicy = route.policy.stages.length > 0 && route.policyName === round.policyName;
  const interestedNames = [review.proposer, review.via, person, via];
  return listReadKeys(route).some(
    (key) =>
      !isSelfWritten(model, review, key) &&
      !(keepsPolicy && round.dependencies.some((other) => other.key === key)) &&
      model.getContext(key).writers?.every((writer) => interestedNames.includes(writer)),
  );
}

export function getReviseExpectation(
  model: Model,
  review: Review,
  actor: Actor,
  baseRoundNumber: number,
  draft: Draft,
): Expectation {
  const { round, proposer, via } = review;
  const { person } = actor;
  return {
    refusals: [
      ...listEditorRefusals(model, review, actor),
      ...listDraftRefusals(model, review, draft),
      ...listTruthyKeys({
        forbidden:
          reliesOnOwnFacts(model, review, actor, draft) ||
          (!isProposer(model, review, person) &&
            !principals[person]?.proposes &&
            exceedsEditorRights(model, review, draft)) ||
          (!isProposer(model, review, person) && exceedsEditableFields(model, round, draft)),
        stale: baseRoundNumber !== round.number,
        invalid: isOpen(review) && !model.getStaleness(review) && isJsonEqual(draft, round.draft),
      }),
    ],
    applyEffect: (current) =>
      model.openRound(current, draft, round.revision + 1, person === via ? proposer : person),
  };
}

export function getRelabelExpectation(model: Model, review: Review, person: string): Expectation {
  const forbidden =
    !isProposer(model, review, person) && listEditLimits(model, review.round).length > 0;
  return {
    refusals: [...listEditorRefusals(model, review, { person }), ...listTruthyKeys({ forbidden })],
  };
}

export function getCommentExpectation(model: Model, review: Review, sender: string): Expectation {
  const isParticipant =
    isProposer(model, review, sender) ||
    isOperator(sender) ||
    listDeciders(model, review, sender).length > 0 ||
    findOverrideRole(model, review.round, sender);
  return { refusals: listTruthyKeys({ forbidden: !isParticipant }) };
}

export function getWithdrawExpectation(model: Model, review: Review, sender: string): Expectation {
  const forbidden = !isProposer(model, review, sender) && !isOperator(sender);
  const awaitsResend = review.run?.status === "running" && review.run.unresolvedSends.length === 0;
  return {
    refusals: [
      ...(awaitsResend ? [] : listFinalStateRefusals(review)),
      ...listTruthyKeys({ forbidden }),
    ],
    applyEffect: (current) => {
      current.status = "withdrawn";
    },
  };
}

export function getClaimExpectation(
  model: Model,
  review: Review,
  sender: string,
  action: Action,
): Expectation {
  const { round } = review;
  return {
    refusals: [
      ...model.listApprovalViolations(review),
      ...model
        .listWaitReasons(review)
        .map((waitReason) => (waitReason === "notBefore" ? "not-approved" : "conflict")),
      ...listTruthyKeys({
        forbidden: !isProposer(model, review, sender) || round.destination !== "caller",
        "already-used": review.run,
        changed: !isJsonEqual(action, extractAction(round.draft)),
      }),
    ],
    applyEffect: (current, operationId) => startSend(model, current, operationId!, sender),
  };
}

export function getHeartbeatExpectation(
  model: Model,
  review: Review,
  sender: string,
  operationId: string,
): Expectation {
  const run = findRun(review, operationId);
  return {
    refusals: listTruthyKeys({
      forbidden: sender !== run.claimant,
      expired: run.status === "unknown",
      conflict: !isUnsettled(run),
    }),
    applyEffect: (current) => {
      findRun(current, operationId).leaseEndsAt =
        model.now + parseDurationMs(destinationLimits.lease);
    },
  };
}

export function getReportExpectation(
  model: Model,
  review: Review,
  sender: string,
  operationId: string,
  status: "succeeded" | "failed" | "incomplete" | "unknown",
): Expectation {
  const run = findRun(review, operationId);
  const result = {
    succeeded: "applied",
    failed: "refused",
    incomplete: "incomplete",
    unknown: "unknown",
  }[status];
  return {
    refusals: listTruthyKeys({
      forbidden: sender !== run.claimant,
      conflict:
        (hasEffect(run) && !run.settled && status !== run.status) ||
        (run.unresolvedSends.length === 0 && status === "unknown"),
    }),
    applyEffect: (current) =>
      applyObservation(model, current, findRun(current, operationId), result, 1),
  };
}

export function getSettleExpectation(
  model: Model,
  { run }: Review,
  sender: string,
  status: "succeeded" | "failed" | "incomplete",
): Expectation {
  const isPossible =
    status === "failed"
      ? run?.status === "unknown" && !run.leaseEndsAt
      : run?.status === "unknown" || run?.status === "failed";
  return {
    refusals: listTruthyKeys({ forbidden: !isOperator(sender), conflict: !isPossible }),
    applyEffect: (current) => {
      setRunStatus(model, current, current.run!, status);
      current.run!.settled = true;
    },
  };
}

export function getRetryExpectation(model: Model, review: Review, sender: string): Expectation {
  const { run } = review;
  return {
    refusals: [
      ...model.listApprovalViolations(review),
      ...listAwaitedRefusals(review),
      ...listTruthyKeys({
        forbidden: !isOperator(sender),
        "already-used": hasEffect(run),
        conflict:
          run?.status !== "failed" ||
          run.settled ||
          review.round.followUps.some(({ verdict }) => verdict === "reject"),
      }),
    ],
    applyEffect: (current) => model.archiveRun(current),
  };
}

export function getReconcileNowExpectation({ run }: Review, sender: string): Expectation {
  const isReconcilable = run?.acceptedAt || /lookup|deduplicating/.test(run?.destination ?? "");
  const conflict = run?.status !== "unknown" || !isReconcilable;
  return { refusals: listTruthyKeys({ forbidden: !isOperator(sender), conflict }) };
}

export function getEraseExpectation(model: Model, review: Review, sender: string): Expectation {
  const conflict = isOpen(review) || isUnsettled(review.run);
  return {
    refusals: listTruthyKeys({ forbidden: sender !== "admin", conflict }),
    applyEffect: (current) => model.eraseReview(current),
  };
}
