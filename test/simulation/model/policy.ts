import {
  type Decider,
  isJsonEqual,
  type Policy,
  principals,
  type Round,
  type Stage,
  type Vote,
} from "./types.ts";

export const listPolicyRoles = ({ stages }: Policy) =>
  stages.flatMap(({ roles, escalate }) => (escalate ? [...roles, escalate.to] : roles));

const isAutomated = (name: string) => principals[name]?.kind !== "human";

export const listParties = ({ person, delegator }: Decider) =>
  delegator ? [person, delegator] : [person];

/** A delegator and a delegate count once between them. */
export const sharesParty = (first: Decider, second: Decider) =>
  listParties(first).some((name) => listParties(second).includes(name));

const countPersons = (votes: Vote[]) =>
  votes.filter((vote, index) => votes.findIndex((other) => sharesParty(other, vote)) === index)
    .length;

export const findOverride = (votes: Vote[]) => votes.find(({ verdict }) => verdict === "override");

export const isPooled = ({ rule }: Stage) => rule === "first" || rule === "quorum";

export function isStageComplete(stage: Stage, votes: Vote[]) {
  const countedVotes = votes.filter(
    ({ verdict }) =>
      verdict === "approve" || (stage.rule === "all-respond" && verdict === "reject"),
  );
  const countVoters = (...roles: unknown[]) =>
    countPersons(countedVotes.filter(({ role }) => roles.includes(role)));
  let openSeatCount = 0;
  if (isPooled(stage)) openSeatCount = (stage.need ?? 1) - countVoters(...stage.roles);
  else
    for (const role of stage.roles)
      openSeatCount += Math.max(0, (stage.seats?.[role] ?? 1) - countVoters(role));
  return openSeatCount <= countVoters(stage.escalate?.to);
}

/** Returns the status that `votes` produce, and the index of the first incomplete stage. */
export function evaluateVotes({ policy, author }: Round, votes: Vote[]) {
  let activeStageIndex: number | undefined;
  let isRejected = false;
  policy.stages.forEach((stage, index) => {
    const stageVotes = votes.filter((vote) => vote.stage === index);
    const isComplete = isStageComplete(stage, stageVotes);
    const rejectionCount = countPersons(stageVotes.filter(({ verdict }) => verdict === "reject"));
    if (!isComplete) activeStageIndex ??= index;
    if (
      rejectionCount >= (stage.endsAtRejections ?? 1) &&
      (isComplete || stage.rule !== "all-respond")
    )
      isRejected = true;
  });
  const approvals = votes.filter(({ verdict }) => verdict === "approve");
  const isLatestChangeUnreviewed =
    approvals.some(({ carried }) => carried === "latest-change") &&
    approvals.every(
      ({ carried, person, delegator }) =>
        carried ||
        [person, delegator].includes(author) ||
        (isAutomated(person) &&
          approvals.some((vote) => vote.carried && !isAutomated(vote.person))),
    );

  let status = activeStageIndex === undefined && !isLatestChangeUnreviewed ? "approved" : "pending";
  // An override starts every stage, so that any skipped reviewer can still reject.
  if (findOverride(votes)) [status, activeStageIndex] = ["approved", undefined];
  if (votes.some(({ verdict }) => verdict === "answer")) status = "answered";
  if (isRejected) status = "rejected";
  return { status, activeStageIndex };
}

/**
 * Returns the index of the stage in which `role` now decides, or -1 if that stage has not begun.
 */
export function findStageIndex(round: Round, role: string) {
  const { activeStageIndex = Infinity } = evaluateVotes(round, round.votes);
  return round.policy.stages.findLastIndex(
    ({ roles, escalate }, index) =>
      index <= activeStageIndex &&
      (roles.includes(role) || (round.escalatedStages.includes(index) && escalate?.to === role)),
  );
}

/** Returns the approvals of round `before` that the policy carries into round `after`. */
export function listCarriedVotes(before: Round, after: Round): Vote[] {
  const { carry, stages } = after.policy;
  const getRouteIdentity = ({
    draft,
    policyName,
    policy,
    destination,
    assignment,
    terms,
  }: Round) => [terms, assignment, draft.operation, draft.target, policyName, policy, destination];
  if (!carry || !isJsonEqual(getRouteIdentity(before), getRouteIdentity(after))) return [];

  const rejections = before.votes.filter(({ verdict }) => verdict === "reject");
  if (rejections.some(({ role, stage }) => stages[stage]?.escalate?.to === role)) return [];
  const approvals = before.votes.filter(
    ({ verdict, role }) => verdict === "approve" && rejections.every((vote) => vote.role !== role),
  );

  const findDependency = (round: Round, key: string) =>
    round.dependencies.find((other) => other.key === key);
  const contexts = [...before.dependencies, ...after.dependencies]
    .map(({ key }) => key)
    .filter(
      (key) =>
        before.changedContextKeys.includes(key) ||
        !isJsonEqual(findDependency(before, key), findDependency(after, key)),
    );
  if (carry === "latest-change") {
    const isEditOnly = after.revision > before.revision && contexts.length === 0;
    return isEditOnly ? approvals.map((vote) => ({ ...vote, carried: carry })) : [];
  }

  const [previousDraft, nextDraft] = [before.draft, after.draft];
  const changes = [
    ...contexts,
    ...Object.keys({ ...previousDraft.payload, ...nextDraft.payload })
      .filter((name) => previousDraft.payload[name] !== nextDraft.payload[name])
      .map((name) => `/${name}`),
    ...(previousDraft.notBefore === nextDraft.notBefore &&
    previousDraft.notAfter === nextDraft.notAfter
      ? []
      : ["the window"]),
  ];
  const isInScope = (role: string, change: string) =>
    carry[role]?.fields.includes(change) || carry[role]?.contexts?.includes(change);
  if (changes.some((change) => !Object.keys(carry).some((role) => isInScope(role, change))))
    return [];
  return approvals
    .filter(({ role }) => carry[role] && !changes.some((change) => isInScope(role, change)))
    .map((vote) => ({ ...vote, carried: "scope" }));
}
