import type { Proposal, Revision } from "../../api/requests.ts";
import { formatDisplayTitle } from "../../presentation/title.ts";
import { getOwnValue } from "../../values.ts";
import { getDraft, type ReviewInputs } from "../inputs.ts";
import type { Draft } from "../packet.ts";
import type { ReviewState } from "../state.ts";
import type { Command } from "./command.ts";

/** Dependencies as a request gives them, each optionally pinned to a `revision`. */
export type PinnedDependencies = NonNullable<Proposal["contexts"]>;

/** The draft that `command` asks to open a round on, if any. It is not validated yet. */
export function buildRequestedDraft(
  state: ReviewState | undefined,
  command: Command,
  inputs: ReviewInputs,
): Draft | undefined {
  if (command.type === "propose" && !state) return buildProposedDraft(command.body, inputs);
  if (command.type === "revise" && state && !state.erased)
    return buildRevisedDraft(state, command.body, inputs);
  return undefined;
}

export function buildProposedDraft(proposal: Proposal, inputs: ReviewInputs): Draft {
  const { id: _, replyTo: _replyTo, onBehalfOf: _onBehalfOf, ...fields } = proposal;
  const { contexts = [], labels = {}, ...action } = fields;
  return {
    ...describeAction(action, inputs),
    contexts: removePins(contexts),
    labels,
    salt: inputs.salt,
  };
}

export function buildRevisedDraft(
  state: ReviewState,
  revision: Revision,
  inputs: ReviewInputs,
): Draft {
  const { id: _, digest: _digest, onBehalfOf: _onBehalfOf, reason: _reason, ...changes } = revision;
  const { contexts, labels, ...edits } = changes;
  const current = getDraft(state.round, inputs);
  // Null removes an optional field, but is a valid payload.
  const fields = Object.entries({ ...current.action, ...edits }).filter(
    ([key, value]) => value !== null || key === "payload",
  );
  return {
    ...describeAction(Object.fromEntries(fields) as Draft["action"], inputs),
    contexts: contexts ? removePins(contexts) : current.contexts,
    labels: labels ?? state.heading?.labels ?? {},
    salt: inputs.salt,
  };
}

function describeAction(
  action: Draft["action"],
  { configuration }: ReviewInputs,
): Pick<Draft, "action" | "displayTitle"> {
  const display = getOwnValue(configuration.operations, action.operation)?.display;
  const displayTitle = formatDisplayTitle(display, action);
  return { action, ...(displayTitle && { displayTitle }) };
}

function removePins(contexts: PinnedDependencies): Draft["contexts"] {
  return contexts.map(({ revision: _, ...dependency }) => dependency);
}
