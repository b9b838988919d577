import type { RouteFailure } from "../policy/routing-record.ts";
import { Problem } from "../problem.ts";
import type { JobError, Reason, Refusal, WaitReason } from "../review/reason.ts";

type Formatters = {
  [Code in Reason["code"]]: (reason: Reason & { code: Code }, viewerId?: string) => string;
};

const jobErrorClauses: Record<JobError, string> = {
  unreachable: "the request failed",
  "http-status": "the response had an unexpected HTTP status",
  redirect: "the response was a redirect, which is never followed",
  oversized: "the response was too large",
  malformed: "the response was malformed",
  "missing-url": "the response gave no usable job URL",
  "other-origin": "the job's URL is on another origin",
};

const formatters: Formatters = {
  // Clauses that follow "because".
  proposed: () => "it was proposed",
  revised: ({ principal, revision }) => `${principal} made revision ${revision}`,
  "context-deleted": ({ key }) => `the context ${key} was deleted`,
  "context-missing": ({ key }) => `the operation now requires ${key}, which has no facts`,
  "facts-changed": ({ keys }) => `the facts of ${keys.join(" and ")} changed`,
  "duplicate-succeeded": () => "an identical action turned out to have succeeded",
  "duplicate-incomplete": () => "an identical action ran without completing",
  "policy-changed": () => "the policy changed",
  "reviewers-changed": () => "the policy now names other reviewers for this proposer",
  "rejection-not-carriable": ({ principal, role }) =>
    `the policy changed, and has no role for the rejection by ${principal} (${role})`,
  "destination-changed": () => "the destination changed",
  "requirements-changed": () => "the required contexts changed",
  "terms-changed": () => "the preconditions, the target pattern or its exclusive part changed",
  "action-refused": ({ operation }) => `the configuration no longer accepts this ${operation}`,
  "route-denied": ({ route, message, failure, field }) => {
    const cause = failure
      ? formatRouteFailure(failure)
      : field && `/payload${field} is missing or of the wrong type`;
    return `${cause ? `${cause}, so ` : ""}route ${route} denies it (${removeFinalPeriod(message)})`;
  },
  "route-undecided": ({ failure, policies }) =>
    `${formatRouteFailure(failure)}, and ${policies.length > 0 ? `it chooses between the policies ${policies.join(" and ")}` : "no other route has reviewers"}`,
  "record-full": ({ cause }) =>
    `${formatReason(cause)}, and the record is too large for another round`,
  "reopening-forbidden": ({ cause, proposer, operation }) =>
    `${formatReason(cause)}, and ${proposer} may no longer propose ${operation}`,

  lapsed: ({ approvalLasts }) => `It lapsed after ${approvalLasts}.`,
  "role-revoked": ({ principal, role }) => `${principal} lost the role ${role}.`,
  "relay-revoked": ({ via, principal }) => `${via} lost the right to relay for ${principal}.`,
  "delegation-revoked": ({ delegator, delegate }) =>
    `The delegation from ${delegator} to ${delegate} was revoked.`,
  excluded: ({ principal }) => `The policy excludes ${principal} from reviewing this action.`,
  "override-rejected": ({ principal }) =>
    `An override never passes a rejection, and ${principal} rejected this round.`,
  retracted: ({ principal }) => `${principal} retracted it.`,
  "round-replaced": ({ cause }) => `It was for an earlier round: ${formatReason(cause)}.`,
  "after-new-round": ({ round, cause }) =>
    `It came after round ${round} had opened: ${formatReason(cause)}.`,
  "after-claim": () => "It came after the approval had been used.",
  "after-expiry": () => "It came after the round had expired.",
  "after-close": ({ status }) => `It came after the review had been ${status}.`,
  "after-change": ({ cause }) => `It came after ${formatReason(cause)}.`,
  "automated-not-allowed": ({ role }) => `The role ${role} is not open to automated checks.`,

  "already-succeeded": () => "An earlier attempt turned out to have taken effect.",
  "window-ended": () => "The time for this action has passed.",
  "review-closed": ({ status }) => `The review is ${status}.`,
  "round-stale": ({ round, cause }) => `Round ${round} is stale: ${formatReason(cause)}.`,
  "approval-lapsed": () => "An approval has lapsed.",
  "approvals-missing": ({ round }) =>
    `Round ${round} lacks the approvals that its policy asks for.`,
  "proposer-forbidden": ({ proposer, operation }) =>
    `${proposer} may no longer propose ${operation}.`,
  "relay-forbidden": ({ via, proposer }) => `${via} may no longer relay for ${proposer}.`,

  confirmed: ({ reporter }) => `The ${reporter} confirmed it.`,
  refused: ({ reporter }) => `The ${reporter} refused it.`,
  inconclusive: ({ reporter }) => `The ${reporter} did not say whether it happened.`,
  "reported-incomplete": ({ reporter }) => `The ${reporter} reported that it stopped partway.`,
  "job-accepted": () => "The destination accepted it as a job.",
  "job-succeeded": () => "The destination's job succeeded.",
  "job-failed": () => "The destination's job failed.",
  "job-unusable": ({ error }) =>
    `The destination accepted it, but its job cannot be polled: ${jobErrorClauses[error]}.`,
  "job-overdue": ({ deadline, error }) =>
    `The destination's job was not seen to end within ${deadline}${formatPollError(error)}.`,
  "found-by-lookup": () => "A lookup found it at the destination.",
  fenced: () => "It was fenced, and never applied.",
  unreachable: ({ sendCount }) => `The destination could not be reached in ${sendCount} tries.`,
  unsent: () => "Nothing was sent after all.",
  "lease-expired": () => "The lease ran out with no report.",
  "send-timed-out": () => "A send started, and no result came back.",
  "ledger-restored": () =>
    "The ledger was restored from a backup, and a send may have followed it.",
  "blocked-before-send": ({ cause }) =>
    `Nothing was sent, and the approval no longer holds. ${formatReason(cause)}`,
  settled: ({ principal }) => `${principal} settled it.`,
  superseded: ({ round }) =>
    `The attempt of round ${round} turned out to have taken effect, so nothing more runs.`,

  "nothing-to-retract": ({ principal, role }) =>
    `${principal} has no approval as ${role} to retract.`,
  "stage-not-started": ({ role }) => `It is not yet the turn of ${role}.`,
  "already-rejected": ({ principal }, viewerId) =>
    `${principal === viewerId ? "You have" : `${principal} has`} rejected this round, and a rejection cannot be taken back.`,
  "own-proposal": ({ principal }, viewerId) =>
    principal === viewerId
      ? "You proposed this, and may not approve your own proposal."
      : `${principal} proposed this, and may not approve their own proposal.`,
  "own-edit": ({ principal }, viewerId) =>
    principal === viewerId
      ? "You edited this action, and may not approve your own edit."
      : `${principal} edited this action, and may not approve their own edit.`,
  "already-represented": ({ delegator }) =>
    `The approval of ${delegator} has already been given, and counts once.`,
  "reviewers-unresolved": ({ expression, cause }) =>
    `Nobody can approve this round, because the expression ${expression} failed: ${cause}.`,
  "seats-unfillable": ({ roles }) =>
    `Too few people can approve this round as ${roles.join(" or ")}.`,
  "answer-not-decisive": () =>
    "An answer ends the review, so it is accepted only where a rejection in its place would end it.",
  "already-seated": ({ principal, role }, viewerId) =>
    `${principal === viewerId ? "You already fill" : `${principal} already fills`} a seat as ${role}; one person fills one seat.`,
  "stale-not-approvable": () => "A stale round cannot be approved.",

  // Noun phrases that follow "Waiting for".
  "awaits-restore-check": () =>
    "an operator to run `countersign after-restore`, since the ledger was restored from a backup",
  "awaits-resume": ({ principal }) => `an operator to resume sending, which ${principal} paused`,
  "awaits-version": ({ key }) =>
    `a later version of ${key}, since two different writes have the same version`,
  "awaits-precondition": ({ key, expression, message, error }) =>
    error
      ? `a precondition on ${key}, whose expression \`${expression}\` failed: ${error}`
      : `a precondition on ${key}: ${removeFinalPeriod(message ?? `\`${expression}\` is false`)}`,
  "awaits-start-time": ({ notBefore }) => `its start time, ${notBefore}`,
  "awaits-source": ({ key, error }) => `the source of ${key}, which cannot be read (${error})`,
  "awaits-hold": ({ review, resource }) =>
    `the outcome of ${review ? `review ${review}` : "another review"}, for ${resource === "action" ? "the identical action" : "the same target"}`,
  "awaits-permission": ({ cause }) =>
    `a permission to be granted again (${formatReason(cause).slice(0, -1)})`,
  "awaits-claim": ({ principal }) => `${principal} to claim and run it`,
  "awaits-report": ({ principal }) => `${principal} to report`,
  "awaits-report-or-operator": ({ principal }) =>
    `${principal} to report, or an operator to settle it`,
  "awaits-worker": () => "a worker to send it",
  "awaits-response": () => "the destination to answer",
  "awaits-turn": () => "an earlier action for the same target",
  "awaits-slot": () => "earlier sends to the destination, which takes a limited number at once",
  "awaits-rate-limit": ({ until }) => `the destination's rate limit${formatNextTry(until)}`,
  "awaits-breaker": ({ until }) =>
    `the destination to recover, since it is unreachable or overloaded${formatNextTry(until)}`,
  "awaits-connection": ({ until }) => `the destination to be reachable${formatNextTry(until)}`,
  "awaits-operator": () => "an operator to settle it",
  "awaits-job": ({ error }) => `the destination's job to end${formatPollError(error)}`,
  "awaits-operator-or-reconciliation": () =>
    "an operator to settle it, unless the destination reports it first",
  "awaits-reconciliation": () => "reconciliation with the destination",

  "no-caller": ({ principal }) =>
    `Nobody is waiting for this review now. Once approved, it runs only if ${principal} repeats the call.`,
  "identical-rejected": ({ review }) =>
    `An identical action was rejected, ${formatLocation(review)}.`,
  "identical-open": ({ review }) =>
    `An identical action is open, ${formatLocation(review)}. Both can run.`,
  "identical-incomplete": ({ review, at }) =>
    `An identical action ran at ${at} without completing, ${formatLocation(review)}. Some of its effects may remain.`,
  "identical-executed": ({ review, at, isConfirmed }) =>
    `An identical action ${isConfirmed ? "ran" : "may have run"} at ${at}, ${formatLocation(review)}.`,

  "summary-pending": ({ missing }) => `Waiting for ${missing.map(formatSeats).join(", and for ")}.`,
  "summary-fresh-approval": ({ author }) =>
    `Waiting for someone other than ${author} to approve the latest revision.`,
  "summary-stale": ({ cause, isBlocked }) =>
    `Stale: ${formatReason(cause)}. ${isBlocked ? "No new round opens until that is fixed, or the review is revised." : "A new round is about to open."}`,
  "summary-approved": ({ waitingFor }) => `Approved. Waiting for ${formatReason(waitingFor)}.`,
  "summary-running": ({ waitingFor }) =>
    `Approved and running. Waiting for ${formatReason(waitingFor)}.`,
  "summary-rejected": ({ by, isFinal }) =>
    `Rejected by ${formatReviewers(by)}. Nothing runs${isFinal ? "" : " unless a revision is approved"}.`,
  "summary-answered": ({ by }) =>
    `Answered by ${formatReviewers(by)}, in place of the action. Nothing runs.`,
  "summary-unstable": ({ fields }) =>
    `Stale: ${fields.map(({ key, pointer }) => `${pointer || "the value"} of ${key}`).join(" and ")} keeps changing, so each round is stale before it can run. Depend only on the stable fields, with "fields". It is tried again hourly.`,
  "summary-past-round": () =>
    "This is the last round that you decided. A later round went to other reviewers.",
  "summary-withdrawn": () => "Withdrawn. Nothing runs.",
  "summary-expired": ({ decideWithin, isFinal }) =>
    `Expired: ${decideWithin ? `it was not approved within ${decideWithin}` : "the action's time has passed"}. Nothing runs${isFinal ? "" : " unless a revision is approved"}.`,
  "summary-succeeded": ({ cause = "", earlierRound }) =>
    `${earlierRound ? `The attempt of round ${earlierRound} took effect after all` : "Approved and carried out"}. ${formatReason(cause)}`,
  "summary-incomplete": ({ cause = "", earlierRound }) =>
    `${earlierRound ? `The attempt of round ${earlierRound} ran after all` : "Approved and run"}, but it did not complete, and some effects may remain. ${formatReason(cause)} Running it again takes a new review.`,
  "summary-failed": ({ cause = "" }) => `Approved, but not carried out. ${formatReason(cause)}`,
  "summary-unknown": ({ cause = "", waitingFor }) =>
    `The outcome is unknown. ${formatReason(cause)} Waiting for ${formatReason(waitingFor)}.`,
};

/**
 * Formats `reason` as English, addressed to `viewerId` if given. A string is returned unchanged.
 *
 * @example
 * console.log(formatReason({ code: "facts-changed", keys: ["schedule:E17"] }));
 */
export function formatReason(reason: Reason | string, viewerId?: string): string {
  if (typeof reason === "string") return reason;
  const formatter = formatters[reason.code] as (reason: Reason, viewerId?: string) => string;
  // A client can receive a code from a newer server.
  const text = formatter?.(reason, viewerId) ?? reason.code;
  const override = "override" in reason && reason.override;
  return override ? `Overridden by ${override.principal}. ${text}` : text;
}

/** A `Problem` that keeps its reason as a value. */
export class RefusalProblem extends Problem {
  readonly #reason: Refusal["reason"];

  constructor({ code, reason }: Refusal) {
    super(code, formatReason(reason));
    this.#reason = reason;
  }

  get reason(): Refusal["reason"] {
    return this.#reason;
  }
}

export function toProblem(refusal: Refusal): Problem {
  return new RefusalProblem(refusal);
}

/** Removes the ID of the review that holds a resource, for a reader who may not read that review. */
export function omitReviewId(reason: WaitReason): WaitReason {
  return reason.code === "awaits-hold" ? { ...reason, review: undefined } : reason;
}

function formatPollError(error: JobError | undefined): string {
  return error ? ` (at the latest poll, ${jobErrorClauses[error]})` : "";
}

function formatNextTry(until: string | undefined): string {
  return until ? ` (the next try is at ${until})` : "";
}

export function formatRouteFailure({ route, expression, cause }: RouteFailure): string {
  return `the expression \`${expression}\` of route ${route} failed: ${cause}`;
}

function removeFinalPeriod(sentence: string): string {
  return sentence.replace(/\.$/, "");
}

function formatLocation(review: string | undefined): string {
  return review ? `in review ${review}` : "in another review";
}

function formatSeats({ roles, count }: { roles: string[]; count: number }): string {
  return `${count > 1 ? `${count} of ` : ""}${roles.join(" or ")}`;
}

function formatReviewers(decisions: { principal: string; role: string }[]): string {
  return decisions.map(({ principal, role }) => `${principal} (${role})`).join(" and ");
}
