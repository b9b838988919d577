import { mayOperateReview } from "../../domain/policy/access.ts";
import { listPersonIds } from "../../domain/policy/decider.ts";
import { attachDelegators } from "../../domain/policy/delegation.ts";
import { listFollowUpRoles } from "../../domain/policy/follow-up.ts";
import { findOverride } from "../../domain/policy/override.ts";
import type { Verdict } from "../../domain/policy/verdict.ts";
import type { Principal } from "../../domain/principal.ts";
import type { ReviewEvent } from "../../domain/review/events.ts";
import { createInitialState, evolve } from "../../domain/review/evolve.ts";
import type { CountedDecision, ReviewState } from "../../domain/review/state.ts";
import { getReviewChain, type Ledger } from "../../ledger/index.ts";
import type { MessageKind } from "./topics.ts";

/** Whether a counted verdict needs a reply. Other verdicts notify through the status that they cause. */
const notifiesProposer: Record<Verdict, boolean> = {
  approve: false,
  reject: false,
  ask: true,
  answer: false,
  retract: false,
};

export interface Audience {
  kind: MessageKind;
  /** The IDs of the principals to notify. */
  principalIds: string[];
}

/**
 * Returns whom to notify of an event, given the review's current `state`. `turn` notifications are
 * derived from the state alone.
 */
export async function findAudience(
  ledger: Ledger,
  { event, seq }: { event: ReviewEvent; seq: number },
  state: ReviewState,
  principals: Principal[],
): Promise<Audience | undefined> {
  const { proposer, round } = state;
  const listOperators = (): string[] =>
    principals.filter((principal) => mayOperateReview(state, principal)).map(({ id }) => id);
  const buildFinishedAudience = (...additionalIds: string[]): Audience => ({
    kind: "finished",
    principalIds: [proposer, ...round.decisions.flatMap(listPersonIds), ...additionalIds],
  });
  const buildStaleAudience = (principalIds: string[]): Audience | undefined => {
    const unapprovedIds = principalIds.filter((id) => !hasApproved(state, id));
    return unapprovedIds.length > 0 ? { kind: "stale", principalIds: unapprovedIds } : undefined;
  };

  switch (event.type) {
    case "round-opened":
      if (!state.invalidatedDecisions.some(isApproval)) return undefined;
      return buildStaleAudience(await listPreviousApprovers(ledger, state.id, seq));
    case "approval-voided":
      return buildStaleAudience([event.principal]);
    case "decided":
      if (!notifiesProposer[event.verdict] || event.notCounted) return undefined;
      return { kind: "question", principalIds: [proposer] };
    case "outcome-changed":
      if (event.status === "running") return undefined;
      if (event.status === "unknown") return { kind: "unknown", principalIds: listOperators() };
      return event.status === "failed"
        ? buildFinishedAudience(...listOperators())
        : buildFinishedAudience();
    case "status-changed":
      // It is sent only if a precondition is unmet by then.
      if (event.status === "approved" && round.preconditions)
        return { ...buildFinishedAudience(), kind: "held" };
      return event.status === "pending" || event.status === "approved"
        ? undefined
        : buildFinishedAudience();
    case "overridden":
      return {
        kind: "overridden",
        principalIds: [
          ...listSkippedReviewers(state, principals, ledger.now()),
          ...round.decisions.filter(({ override }) => !override).flatMap(listPersonIds),
          ...listOperators(),
        ],
      };
    case "followed-up": {
      if (event.verdict !== "reject") return undefined;
      const overriderId = findOverride(round)?.principal ?? proposer;
      return { kind: "objection", principalIds: [proposer, overriderId, ...listOperators()] };
    }
    case "unfillable-roles-changed":
      return { kind: "unfillable", principalIds: listOperators() };
    case "blocked":
      return { kind: "blocked", principalIds: listOperators() };
    case "withdrawn":
      return buildFinishedAudience();
    case "proposed":
    case "revised":
    case "approval-carried":
    case "rejection-carried":
    case "relabeled":
    case "escalated":
    case "commented":
    case "claimed":
    case "send-started":
    case "observed":
    case "change-noted":
    case "retried":
    case "superseded":
    case "erased":
      return undefined;
    default:
      event satisfies never;
      return undefined;
  }
}

function listSkippedReviewers(state: ReviewState, principals: Principal[], now: number): string[] {
  const principalsById = new Map(principals.map((principal) => [principal.id, principal]));
  return principals
    .map((principal) => attachDelegators(principal, (id) => principalsById.get(id), now))
    .filter((viewer) => listFollowUpRoles(state, viewer).length > 0)
    .map(({ id }) => id);
}

function isApproval({ verdict }: CountedDecision): boolean {
  return verdict === "approve";
}

export function hasApproved({ round }: ReviewState, id: string): boolean {
  return round.decisions.some((decision) => decision.principal === id && isApproval(decision));
}

/**
 * Lists the principals whose approvals counted at the end of the round before the one opened at
 * `seq`.
 */
async function listPreviousApprovers({ db }: Ledger, id: string, seq: number): Promise<string[]> {
  const earlierEvents = db
    .selectFrom("events")
    .where("chain", "=", getReviewChain(id))
    .where("seq", "<", seq);
  const roundStartSeq = earlierEvents
    .select("seq")
    .where("type", "=", "round-opened")
    .orderBy("seq", "desc")
    .limit(1);
  const rows = await earlierEvents
    .select(["event", "at"])
    .where("seq", ">=", roundStartSeq)
    .where("type", "in", [
      "round-opened",
      "decided",
      "overridden",
      "approval-carried",
      "approval-voided",
    ])
    .orderBy("seq")
    .execute();
  const replayedState = {
    ...createInitialState(id),
    round: { decisions: [] as CountedDecision[] },
  } as ReviewState;
  for (const { event, at } of rows) evolve(replayedState, JSON.parse(event) as ReviewEvent, at);
  return replayedState.round.decisions.filter(isApproval).map(({ principal }) => principal);
}
