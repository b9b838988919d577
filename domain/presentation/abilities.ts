import { Abilities, type Seat } from "../api/review.ts";
import { isProposer } from "../policy/access.ts";
import { authorizeCommand } from "../policy/authorization.ts";
import { type CommandRefusal, resolveSeat } from "../policy/decision-authorization.ts";
import { isAwaitedReviewer, predictStatus } from "../policy/eligibility.ts";
import { evaluatePolicy } from "../policy/evaluation.ts";
import { listFollowUpRoles } from "../policy/follow-up.ts";
import { listEditLimits } from "../policy/reviewer-edits.ts";
import { listSeats, type Reviewer } from "../policy/reviewers.ts";
import { Verdict } from "../policy/verdict.ts";
import type { Principal } from "../principal.ts";
import type { ReviewInputs } from "../review/inputs.ts";
import { listOpenAskers } from "../review/questions.ts";
import type { ReviewSnapshot } from "../review/snapshot.ts";
import { isOpen, type ReviewState } from "../review/state.ts";
import { formatReason } from "./reasons.ts";

/** The commands and verdicts that `authorizeCommand` accepts from `viewer`. */
export function buildAbilities(
  snapshot: ReviewSnapshot,
  viewer: Principal,
  inputs: ReviewInputs,
): Abilities {
  const { state } = snapshot;
  const roles = isOpen(state) ? [...new Set(listSeats(state, viewer).map(({ role }) => role))] : [];
  const followUpRoles = listFollowUpRoles(state, viewer);
  const commandTypes = state.erased ? [] : Abilities.shape.may.element.options;
  const seats = roles
    .map((role) => buildSeat(snapshot, viewer, role, inputs))
    .filter(({ verdicts }) => verdicts.length > 0);
  return {
    seats,
    turn: findTurn(state, viewer, seats),
    followUpRoles: followUpRoles.length > 0 ? followUpRoles : undefined,
    may: commandTypes.filter((type) => !authorizeCommand(snapshot, { type }, viewer, inputs)),
    editableFields: listEditLimits(state, viewer, inputs).at(-1),
  };
}

function findTurn(state: ReviewState, viewer: Principal, seats: Seat[]): Abilities["turn"] {
  const askers = listOpenAskers(state);
  if (isProposer(state, viewer) && askers.some((asker) => asker !== viewer.id)) return "reply";
  if (!seats.some(({ isTurn }) => isTurn)) return undefined;
  return askers.includes(viewer.id) ? "await-reply" : "decide";
}

function buildSeat(
  snapshot: ReviewSnapshot,
  viewer: Principal,
  role: string,
  inputs: ReviewInputs,
): Seat {
  const { state } = snapshot;
  const { round } = state;
  const authorizeVerdict = (verdict: Verdict): CommandRefusal | undefined =>
    authorizeCommand(snapshot, { type: "decide", round, role, verdict }, viewer, inputs);
  const refusal = authorizeVerdict("approve");
  const evaluation = evaluatePolicy(round);
  const seat = resolveSeat(state, { round, role, verdict: "approve" }, viewer, inputs) as Reviewer;
  const isTurn = !refusal && isAwaitedReviewer(state, evaluation, seat);
  return {
    role,
    verdicts: Verdict.options.filter((verdict) => !authorizeVerdict(verdict)),
    isTurn,
    isLast: isTurn && predictStatus(state, { ...seat, verdict: "approve" }) === "approved",
    delegator: seat.delegation?.delegator,
    whyNotApprove:
      refusal &&
      formatReason(
        refusal.lateReason ? { code: "stale-not-approvable" } : refusal.reason,
        viewer.id,
      ),
  };
}
