import { z } from "zod";
import { findSource } from "../config/configuration.ts";
import { coversFields, projectFacts } from "../context-fields.ts";
import { type ExpressionScope, evaluateExpression } from "../expressions/evaluation.ts";
import { listFactNames, readsVariable } from "../expressions/syntax.ts";
import { isOverridden } from "../policy/override.ts";
import { type Proposer, ProposerAttributes } from "../policy/proposer.ts";
import {
  describeSelfWrittenFacts,
  findSelfWriters,
  getProposerAttributes,
  loadFactsScope,
} from "../policy/trusted-facts.ts";
import { getDraft, getHead, type InputRequest, type ReviewInputs } from "../review/inputs.ts";
import type { StoredPrecondition } from "../review/packet.ts";
import type { WaitReason } from "../review/reason.ts";
import type { ReviewState, Round } from "../review/state.ts";
import { StoredContextKey, StoredId } from "../stored-values.ts";
import { parseTarget } from "../target-pattern.ts";
import { Json } from "../values.ts";

/** What one precondition saw of its context. */
const SeenContext = z.object({
  key: StoredContextKey,
  revision: z.int(),
  writers: z.array(StoredId).optional(),
  /** Only the fields that the expression reads. Absent if there are no current facts. */
  facts: Json.optional(),
});
type SeenContext = z.infer<typeof SeenContext>;

/** The content of a `send-started` event: the values seen, in the order of the preconditions. */
export const PreconditionValues = z.object({
  contexts: z.array(SeenContext),
  proposer: ProposerAttributes.optional(),
});
export type PreconditionValues = z.infer<typeof PreconditionValues>;

export interface PreconditionResult {
  precondition: StoredPrecondition;
  status: "met" | "unmet" | "overridden";
  /** Set if the expression could not be evaluated. */
  cause?: string;
}

/** The ledger stops pulling a context that no review has watched for this long. */
const maxIdleReadAgeMs = 60_000;

function isVariableRead({ preconditions = [] }: Round, variable: string): boolean {
  return preconditions.some(({ expression }) => readsVariable(expression, variable));
}

export function listPreconditionKeys({ preconditions = [] }: Round): string[] {
  return preconditions.map(({ key }) => key);
}

/** The content that `checkPreconditions` reads. The heads are among the round's dependencies. */
export function requestPreconditionInputs(
  { round }: ReviewState,
  inputs: ReviewInputs,
): InputRequest {
  const names = (round.preconditions ?? []).flatMap(({ expression }) => listFactNames(expression));
  return {
    contents: [
      ...listPreconditionKeys(round).flatMap((key) => getHead(inputs, "context", key)?.facts ?? []),
      ...listNamedContexts(round, names).map(({ facts }) => facts),
      ...(isVariableRead(round, "payload") ? [round.draft] : []),
    ],
  };
}

function listNamedContexts({ contexts }: Round, names: string[]): Round["contexts"] {
  return contexts.filter(({ factName }) => factName !== undefined && names.includes(factName));
}

/** The preconditions whose source may not be on the periodic schedule, with their fields. */
export function listIdlePreconditions(
  { round }: ReviewState,
  inputs: ReviewInputs,
): StoredPrecondition[] {
  return (round.preconditions ?? []).filter(({ key, fields }) => {
    const head = getHead(inputs, "context", key);
    const isRecent = Math.abs(inputs.wallTime - (head?.readAt ?? 0)) < maxIdleReadAgeMs;
    return !isRecent || !(head?.unreadable || coversFields(head, fields));
  });
}

/** Undefined if the round has no preconditions. */
export function readPreconditionValues(
  state: ReviewState,
  inputs: ReviewInputs,
): PreconditionValues | undefined {
  const { round } = state;
  if (!round.preconditions) return undefined;
  const contexts = round.preconditions.map(({ key, fields }) => {
    const head = getHead(inputs, "context", key);
    const digest =
      findReadProblem(key, inputs) || !coversFields(head, fields) ? undefined : head?.facts;
    const facts = digest === undefined ? undefined : inputs.contents.get(digest);
    return {
      key,
      revision: head?.revision ?? 0,
      writers: head?.writers,
      facts: facts === undefined ? undefined : projectFacts(facts, fields),
    };
  });
  const proposer = isVariableRead(round, "proposer")
    ? getProposerAttributes(state, inputs)
    : undefined;
  return { contexts, proposer };
}

/** Why the stored facts of `key` may not be the current ones. */
function findReadProblem(key: string, inputs: ReviewInputs): string | undefined {
  const { unreadable, isAmbiguous } = getHead(inputs, "context", key) ?? {};
  if (isAmbiguous) return "two different writes have the same version";
  if (unreadable && findSource(inputs.configuration, key))
    return `its source cannot be read (${unreadable})`;
  return undefined;
}

/** The rules and the verifier share it. `scope` has the action and the packet's facts. */
export function evaluatePreconditions(
  state: Proposer & Pick<ReviewState, "round">,
  { contexts, proposer }: PreconditionValues,
  scope: ExpressionScope,
): PreconditionResult[] {
  const { round } = state;
  const targetParts = parseTarget(round.targetPattern, scope.target ?? "");
  return (round.preconditions ?? []).map((precondition, index) => {
    const { expression, factName, overridable } = precondition;
    const seen = contexts[index] as SeenContext;
    const { [factName]: _, ...factErrors } = scope.factErrors ?? {};
    if (findSelfWriters(seen, state)) factErrors[factName] = describeSelfWrittenFacts(factName);
    const facts = { ...scope.facts, [factName]: seen.facts ?? null };
    const { value, cause } =
      seen.facts === undefined
        ? { value: false, cause: "the context has no facts" }
        : evaluateExpression(
            expression,
            { ...scope, targetParts, proposer, facts, factErrors },
            "bool",
          );
    if (value) return { precondition, status: "met" };
    return {
      precondition,
      status: overridable && isOverridden(round) ? "overridden" : "unmet",
      cause,
    };
  });
}

export function checkPreconditions(state: ReviewState, inputs: ReviewInputs): PreconditionResult[] {
  const { round, heading } = state;
  const values = heading && readPreconditionValues(state, inputs);
  if (!values) return [];
  const names = (round.preconditions ?? []).flatMap(({ expression }) => listFactNames(expression));
  const results = evaluatePreconditions(state, values, {
    payload: isVariableRead(round, "payload") ? getDraft(round, inputs).action.payload : undefined,
    target: heading.target,
    ...loadFactsScope(listNamedContexts(round, names), inputs),
  });
  return results.map((result) => ({
    ...result,
    cause: findReadProblem(result.precondition.key, inputs) ?? result.cause,
  }));
}

/** The first precondition that holds the action. */
export function findUnmetPrecondition(
  state: ReviewState,
  inputs: ReviewInputs,
): (WaitReason & { code: "awaits-precondition" }) | undefined {
  const unmet = checkPreconditions(state, inputs).find(({ status }) => status === "unmet");
  if (!unmet) return undefined;
  const { key, expression, message } = unmet.precondition;
  return { code: "awaits-precondition", key, expression, message, error: unmet.cause };
}
