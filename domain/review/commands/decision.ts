import type { Decision } from "../../api/requests.ts";
import { listStages } from "../../config/policy.ts";
import { toCanonicalJson } from "../../digest.ts";
import { assertAllowed, requirePrincipal, resolveActor } from "../../policy/access.ts";
import { authorizeCommand } from "../../policy/authorization.ts";
import { isFollowUp, resolveSeat } from "../../policy/decision-authorization.ts";
import { acceptsProvenance, findStageIndex, predictStatus } from "../../policy/eligibility.ts";
import { evaluatePolicy } from "../../policy/evaluation.ts";
import { findFollowUpStage } from "../../policy/follow-up.ts";
import type { Reviewer } from "../../policy/reviewers.ts";
import { assertSlackDecisionAllowed } from "../../policy/slack.ts";
import { type Provenance, verdictTraits } from "../../policy/verdict.ts";
import { toProblem } from "../../presentation/reasons.ts";
import type { Principal } from "../../principal.ts";
import { Problem } from "../../problem.ts";
import { formatIsoTime, getOwnValue, type Json } from "../../values.ts";
import type { ReviewChange } from "../change.ts";
import { type PacketOutline, readAssignment } from "../packet.ts";
import type { InvalidationReason } from "../reason.ts";
import type { CommandResult, Signature } from "./command.ts";

/** A late decision is recorded as not counted, and also refused. */
export function recordDecision(
  change: ReviewChange,
  sender: string,
  decision: Decision,
  signature?: Signature,
  slackUserId?: string,
): CommandResult {
  const { state, inputs } = change;
  const { id, digest, role, verdict, reason } = decision;
  if (signature) assertKeyRegistered(signature, requirePrincipal(inputs, sender));
  const { person, actor } = resolveActor(inputs, sender, decision.onBehalfOf);
  if (slackUserId) assertSlackDecisionAllowed(state, person, slackUserId, inputs.configuration);
  const round = findRound(change, digest);
  const intent = { type: "decide", round, role, verdict } as const;
  const refusal = authorizeCommand(change, intent, person, inputs);
  if (refusal && !refusal.lateReason) throw toProblem(refusal);
  const provenance = resolveProvenance(person, decision);
  const seat = resolveSeat(state, intent, person, inputs) as Reviewer;
  const followUpStage = isFollowUp(state, intent, person)
    ? findFollowUpStage(state, role)
    : undefined;

  const { policy } = state.round;
  if (!refusal && policy.requireReason?.includes(verdict) && !reason?.trim())
    throw new Problem("invalid", `/reason: the policy requires one to ${verdict}.`);
  if (!refusal && verdict === "answer" && !reason?.trim())
    throw new Problem("invalid", "/reason: is required, since it is the text of the answer.");
  const stage =
    followUpStage ?? Math.max(0, findStageIndex(state, evaluatePolicy(state.round), role));
  const isProvenanceRefused =
    verdictTraits[verdict].fillsSeat &&
    !acceptsProvenance(listStages(policy)[stage], role, provenance);
  const notCounted: InvalidationReason | undefined =
    refusal?.lateReason ??
    (isProvenanceRefused ? { code: "automated-not-allowed", role } : undefined);
  if (
    decision.unlessLast &&
    verdict === "approve" &&
    !notCounted &&
    state.status === "pending" &&
    predictStatus(state, { ...seat, verdict }) === "approved"
  )
    throw new Problem("changed", "/unlessLast: this approval would now complete the policy.");

  const hasContent = reason !== undefined || signature;
  change.appendEvent({
    // An automated verdict that the role does not accept is no follow-up.
    type: followUpStage === undefined || notCounted ? "decided" : "followed-up",
    ...actor,
    id,
    digest,
    round: (round ?? state.round).round,
    role,
    stage,
    verdict,
    provenance,
    decidedAt: formatIsoTime(inputs.now),
    grants: person.version,
    names: seat.names,
    delegation: seat.delegation,
    channel: slackUserId ? "slack" : undefined,
    viaGrants: actor.via ? requirePrincipal(inputs, sender).version : undefined,
    content: hasContent ? change.storeContent({ reason, signature } as Json) : undefined,
    notCounted,
  });
  return { notCounted, refusal: refusal && { code: refusal.code, reason: refusal.reason } };
}

function findRound(
  { state, inputs, readContent }: ReviewChange,
  digest: string,
): PacketOutline | undefined {
  if (digest === state.round.digest) return state.round;
  const outline = inputs.rounds.get(state.id).find((opened) => opened.digest === digest)?.outline;
  return outline && { ...outline, ...readAssignment(outline, readContent) };
}

/** Checked inside the transaction, so that a key revocation and a decision are ordered. */
function assertKeyRegistered({ keyId, key }: Signature, signer: Principal): void {
  if (toCanonicalJson(getOwnValue(signer.keys, keyId) ?? null) !== toCanonicalJson(key))
    throw new Problem("unauthenticated", `The key ${keyId} is not registered to ${signer.id}.`);
}

function resolveProvenance({ id, kind }: Principal, { provenance }: Decision): Provenance {
  if (kind === "human") return provenance ?? "human";
  assertAllowed(
    (provenance ?? "automated") === "automated",
    `/provenance: ${id} is not human, so it can only be automated.`,
  );
  return "automated";
}
