import { z } from "zod";
import { validateInput } from "../../api/validation.ts";
import { encodeFormBody } from "../../config/form-body.ts";
import { applyMailDefaults, MailPayload } from "../../config/mail-payload.ts";
import { validatePayload } from "../../config/payload-schema.ts";
import { resolvePointer } from "../../pointers.ts";
import { assertAllowed } from "../../policy/access.ts";
import {
  assertContextsListed,
  requireOperation,
  requireTargetParts,
} from "../../policy/routing.ts";
import { isWrittenOnlyBy } from "../../policy/trusted-facts.ts";
import { Problem } from "../../problem.ts";
import type { Json } from "../../values.ts";
import { getHead, type ReviewInputs } from "../inputs.ts";
import type { Draft } from "../packet.ts";
import { routeNextRound } from "../rerouting.ts";
import type { ReviewState } from "../state.ts";
import type { PinnedDependencies } from "./draft.ts";
import { type PullRequired, type RoundBasis, resolveRoundBasis } from "./round.ts";

const MailRequest = z.object({ payload: MailPayload });

/** Throws if no round may open on `draft`; otherwise returns the basis of that round. */
export function validateDraft(
  state: ReviewState,
  draft: Draft,
  pins: PinnedDependencies,
  inputs: ReviewInputs,
): RoundBasis | PullRequired {
  validateAction(draft.action, inputs);
  assertContextsListed(inputs.configuration, draft);
  assertUniqueContextKeys(draft);
  const basis = resolveRoundBasis(state, draft, inputs, { isNewRevision: true });
  if ("contextsToPull" in basis) return basis;
  assertPinsCurrent(pins, basis);
  assertFieldsExist(draft, basis, inputs);
  return basis;
}

/** A reviewer's edit must not skip review, or disclose facts that the round does not show. */
export function validateReviewerEdit(state: ReviewState, draft: Draft, inputs: ReviewInputs): void {
  const { policy, required } = routeNextRound(state, draft, inputs);
  assertAllowed(
    policy.rule !== "none",
    "This edit would run with no review, so only the proposer may make it.",
  );
  const added = [...required, ...draft.contexts].find(({ key, fields = [""] }) => {
    const shownFields = state.round.contexts
      .filter((context) => context.key === key)
      .flatMap((context) => context.fields ?? [""]);
    return !fields.every((field) =>
      shownFields.some((parent) => `${field}/`.startsWith(`${parent}/`)),
    );
  });
  assertAllowed(
    !added,
    `This edit would bring in other facts of ${added?.key}, so only the proposer may make it.`,
  );
}

/**
 * Facts that the proposer wrote are untrusted in every round. Those that `senderIds` wrote must not
 * choose the policy or the reviewers of their revision either.
 */
export function assertIndependentFacts(
  { proposer, via, round }: ReviewState,
  { policy, contexts }: RoundBasis,
  senderIds: string[],
  inputs: ReviewInputs,
): void {
  const keepsPolicy = policy.rule !== "none" && policy.name === round.policy.name;
  for (const { key, factName, selfWrittenBy } of contexts) {
    if (factName === undefined || selfWrittenBy) continue;
    if (keepsPolicy && round.contexts.some((other) => other.key === key)) continue;
    assertAllowed(
      !isWrittenOnlyBy(getHead(inputs, "context", key), [proposer, via, ...senderIds]),
      `The sender of this revision wrote the facts of ${key}, so they cannot choose its policy or reviewers until another principal writes them.`,
    );
  }
}

function validateAction(action: Draft["action"], { configuration, now }: ReviewInputs): void {
  const operation = requireOperation(configuration, action.operation);
  if (operation.schema !== undefined) validatePayload(operation.schema, action.payload);
  const destination = configuration.destinations[operation.destination];
  if (destination?.type === "http" && destination.bodyFormat === "form")
    encodeFormBody(action.payload);
  if (destination?.type === "smtp")
    validateInput(MailRequest, { payload: applyMailDefaults(action) });
  const values = { ...requireTargetParts(operation, action), target: action.target };
  if (destination?.type === "http") assertValidSegments(destination.url, values);
  const endTime = action.notAfter ? Date.parse(action.notAfter) : Infinity;
  if (endTime <= now) throw new Problem("invalid", "/notAfter: has already passed.");
  if (action.notBefore && endTime <= Date.parse(action.notBefore))
    throw new Problem("invalid", "/notAfter: must be later than notBefore.");
}

function assertValidSegments(url: string, values: Record<string, string>): void {
  const segments = url.replace(/\?.*/, "").split("/");
  for (const [name, value] of Object.entries(values)) {
    if (segments.includes(`{${name}}`) && /^\.{0,2}$/.test(value))
      throw new Problem(
        "invalid",
        `/target: "${value}" cannot be a segment of the destination's URL.`,
      );
  }
}

function assertUniqueContextKeys({ contexts }: Draft): void {
  contexts.forEach(({ key }, index) => {
    if (contexts.findIndex((other) => other.key === key) < index)
      throw new Problem("invalid", `/contexts/${index}/key: ${key} is named twice.`);
  });
}

function assertPinsCurrent(pins: PinnedDependencies, { contexts }: RoundBasis): void {
  pins.forEach(({ key, revision }, index) => {
    const currentRevision = contexts.find((context) => context.key === key)?.revision;
    if (revision !== undefined && revision !== currentRevision) {
      throw new Problem(
        "stale",
        `/contexts/${index}/revision: ${key} is now at revision ${currentRevision}.`,
      );
    }
  });
}

/** A misspelled field would never change, so it would never reopen the review. */
function assertFieldsExist(
  { action, contexts }: Draft,
  basis: RoundBasis,
  inputs: ReviewInputs,
): void {
  for (const { key, fields, facts, reason } of basis.contexts) {
    const missingField = fields?.find(
      (field) => resolvePointer(inputs.contents.get(facts) as Json, field) === undefined,
    );
    if (missingField === undefined) continue;
    const location = reason
      ? `The configuration of ${action.operation} requires ${missingField}, but`
      : `/contexts/${contexts.findIndex((other) => other.key === key)}/fields:`;
    throw new Problem("invalid", `${location} the facts of ${key} have no ${missingField}.`);
  }
}
