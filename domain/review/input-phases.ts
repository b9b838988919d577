import { listRoles } from "../config/policy.ts";
import { getHoldKeys } from "../execution/hold.ts";
import { listPreconditionKeys, requestPreconditionInputs } from "../execution/preconditions.ts";
import { collectEdits, listEditors } from "../policy/editors.ts";
import { listNameSubjects, resolvePrincipalId } from "../policy/identity.ts";
import type { Proposer } from "../policy/proposer.ts";
import { listContextKeys } from "../policy/routing.ts";
import { getOwnValue } from "../values.ts";
import { type Command, getOnBehalfOf } from "./commands/command.ts";
import { buildRequestedDraft } from "./commands/draft.ts";
import { getDraft, getHead, type InputRequest, type ReviewInputs, type Subject } from "./inputs.ts";
import { type Draft, getSelectionKey, listPacketDigests } from "./packet.ts";
import { listReviewerDependencies, requestDelegates, requestReviewers } from "./reviewer-inputs.ts";
import { hasProposerChanged } from "./round-assignment.ts";
import { requestNamedFacts, requestRouteHistory } from "./route-inputs.ts";
import type { ReviewSnapshot } from "./snapshot.ts";
import {
  findStaleness,
  findUnseenDuplicate,
  hasRouteInputChanged,
  isReopeningRapidly,
  listChangedContexts,
} from "./staleness.ts";
import { isLive, isOpen, listAttempts, type ReviewState } from "./state.ts";

/** The use that inputs are loaded for: deciding `command` or, without one, building a view. */
export interface InputScope {
  /** Absent for the proposal that creates the review. */
  snapshot?: ReviewSnapshot;
  command?: Command;
  /** The view includes the packet, the decisions' reasons and the receipt. */
  includesContent?: boolean;
}

/** The first phase: the heads and configurations that the state and the command name directly. */
export function requestStateInputs(scope: InputScope): InputRequest {
  const { snapshot, command } = scope;
  const heads = command ? listCommandSubjects(command) : [];
  if (!snapshot) {
    // Most operations use these holds, so `requestFacts` then needs no query of its own.
    const holdKeys = command?.type === "propose" ? Object.values(getHoldKeys(command.body)) : [];
    return { heads: [...heads, "pause/*", ...toSubjects("hold", holdKeys)] };
  }
  if (!needsDependencies(scope)) return { heads };
  const { id, round } = snapshot.state;
  const needsReviewers = isOpen(snapshot.state) && (!command || "sender" in command);
  // The workflow reports an awaited role that nobody holds.
  const roles =
    needsReviewers || snapshot.state.status === "pending" ? listRoles(round.policy) : [];
  if (needsReviewers) heads.push(...toSubjects("principal", listEditors(round)));
  // A command reads this head with its queues, and without a lock.
  if (!command && snapshot.schedule.ticket?.waitsOn?.startsWith("destination/"))
    heads.push(`destination/${round.destination.name}`);
  heads.push(`fingerprint/${round.destination.fingerprint}`);
  return {
    heads: [...heads, "pause/*", ...listDependencies(snapshot), ...toSubjects("role", roles)],
    contents: listAttempts(snapshot.state).map(({ configuration }) => configuration),
    contextChanges: round.contexts.filter(({ fields }) => fields || isReopeningRapidly(round)),
    rounds:
      command?.type === "revise" ||
      (command?.type === "decide" && command.body.digest !== round.digest)
        ? [id]
        : [],
  };
}

/** The later phases, in order. Each reads only what the phases before it loaded. */
export const dependentInputPhases: ((
  scope: InputScope,
  inputs: ReviewInputs,
) => InputRequest | InputRequest[])[] = [
  requestDraft,
  requestFacts,
  requestPeople,
  requestReviewers,
  requestDelegates,
  requestForEachDraft(requestNamedFacts),
  requestForEachDraft(requestRouteHistory),
  requestPreconditions,
  requestContents,
];

/** The subjects of the heads that decide whether the round is up to date and may run. */
export function listDependencies({ state, schedule }: ReviewSnapshot): Subject[] {
  const { proposer, via, round, holdKeys } = state;
  const reviewerIds = round.decisions.flatMap((decision) => [decision.principal, decision.via]);
  return [
    ...toSubjects("context", [...round.contexts.map(({ key }) => key), schedule.missingContextKey]),
    ...toSubjects("context", listPreconditionKeys(round)),
    ...toSubjects("principal", [proposer, via, ...reviewerIds]),
    ...listReviewerDependencies(state),
    ...toSubjects("hold", [holdKeys?.action, holdKeys?.target]),
  ];
}

/** The current draft, which can be 1 MiB, so it is loaded only if a rule will read it. */
function requestDraft(scope: InputScope, inputs: ReviewInputs): InputRequest {
  const { snapshot, command } = scope;
  const isNeeded =
    ["revise", "start-send", "start-poll", "start-reconciliation"].includes(command?.type ?? "") ||
    needsRerouting(scope, inputs);
  return { contents: snapshot && isNeeded ? [snapshot.state.round.draft] : [] };
}

/** The draft that the command asks for, and the current draft if it will be routed again. */
function listRoutedDrafts(scope: InputScope, inputs: ReviewInputs): (Draft | undefined)[] {
  const { snapshot, command } = scope;
  return [
    command && buildRequestedDraft(snapshot?.state, command, inputs),
    snapshot && needsRerouting(scope, inputs) ? getDraft(snapshot.state.round, inputs) : undefined,
  ];
}

/** Creates a phase that makes `request` for each draft that will be routed. */
function requestForEachDraft(
  request: (proposer: Proposer, draft: Draft, inputs: ReviewInputs) => InputRequest,
): (scope: InputScope, inputs: ReviewInputs) => InputRequest[] {
  return (scope, inputs) =>
    listRoutedDrafts(scope, inputs).flatMap((draft) =>
      draft ? request(findProposer(scope, inputs), draft, inputs) : [],
    );
}

/** For a proposal, the principals that its event will name if the command is allowed. */
function findProposer({ snapshot, command }: InputScope, inputs: ReviewInputs): Proposer {
  if (snapshot) return snapshot.state;
  const { sender, body } = command as Command & { type: "propose" };
  return body.onBehalfOf === undefined
    ? { proposer: sender }
    : { proposer: resolvePrincipalId(inputs, body.onBehalfOf), via: sender };
}

/** The contexts and holds that the next round could depend on. */
function requestFacts(scope: InputScope, inputs: ReviewInputs): InputRequest {
  const [requestedDraft, currentDraft] = listRoutedDrafts(scope, inputs);
  const contextKeys = [requestedDraft, currentDraft].flatMap((draft) =>
    draft ? listContextKeys(inputs.configuration, draft) : [],
  );
  const holdKeys = [requestedDraft, currentDraft].flatMap((draft) => {
    const operation = draft && getOwnValue(inputs.configuration.operations, draft.action.operation);
    return draft ? Object.values(getHoldKeys(draft.action, operation)) : [];
  });
  return { heads: [...toSubjects("context", contextKeys), ...toSubjects("hold", holdKeys)] };
}

/** The principal that the command's `onBehalfOf` is an alias of. */
function requestPeople({ command }: InputScope, inputs: ReviewInputs): InputRequest {
  const alias = command && getOnBehalfOf(command);
  if (alias === undefined) return {};
  return { heads: [`principal/${resolvePrincipalId(inputs, alias)}`] };
}

function requestPreconditions(scope: InputScope, inputs: ReviewInputs): InputRequest {
  const state = scope.snapshot?.state;
  return state && needsDependencies(scope) ? requestPreconditionInputs(state, inputs) : {};
}

/** The content of the view, or of the packet that the command may open a round on. */
function requestContents(scope: InputScope, inputs: ReviewInputs): InputRequest {
  const state = scope.snapshot?.state;
  if (state && scope.includesContent) return { contents: listViewDigests(state, inputs) };
  const draft = scope.command && findNextDraft(state, scope.command, inputs);
  if (!draft) return {};
  const digests = listContextKeys(inputs.configuration, draft).map(
    (key) => getHead(inputs, "context", key)?.facts,
  );
  if (state) {
    digests.push(state.round.earlier, ...listAttempts(state).map(({ receipt }) => receipt));
    const rounds = scope.command?.type === "revise" ? inputs.rounds.get(state.id) : [];
    for (const { before, after } of collectEdits(rounds.map(({ outline }) => outline)).recent)
      digests.push(before, after);
  }
  return { contents: digests.filter((digest) => digest !== undefined) };
}

function findNextDraft(
  state: ReviewState | undefined,
  command: Command,
  inputs: ReviewInputs,
): Draft | undefined {
  if (!state || command.type !== "advance") return buildRequestedDraft(state, command, inputs);
  return isOpen(state) && findStaleness(state, inputs) ? getDraft(state.round, inputs) : undefined;
}

/** A view of a finished review reads no head, unless it must decide whether to offer a retry. */
function needsDependencies({ snapshot, command }: InputScope): boolean {
  if (!snapshot) return false;
  return Boolean(command) || isLive(snapshot.state) || snapshot.state.attempt?.status === "failed";
}

/** Whether a staleness check or a reopening will route the current draft again. */
function needsRerouting(scope: InputScope, inputs: ReviewInputs): boolean {
  if (!scope.snapshot || scope.snapshot.state.erased || !needsDependencies(scope)) return false;
  const { state } = scope.snapshot;
  if (
    hasRouteInputChanged(state, inputs) ||
    hasProposerChanged(state, inputs) ||
    findUnseenDuplicate(state, inputs)
  )
    return true;
  const readsDraftOnChange = scope.command?.type === "advance" || Boolean(state.round.policy.carry);
  return readsDraftOnChange && listChangedContexts(state.round, inputs).length > 0;
}

function listCommandSubjects(command: Command): Subject[] {
  if (!("sender" in command)) return [];
  const contexts = "contexts" in command.body ? (command.body.contexts ?? []) : [];
  return [
    `principal/${command.sender}`,
    ...listNameSubjects(getOnBehalfOf(command)),
    ...toSubjects(
      "context",
      contexts.map(({ key }) => key),
    ),
  ];
}

/** Omits the facts of a context whose selected fields the ledger has loaded in their place. */
function listViewDigests(
  { round, invalidatedDecisions, attempt }: ReviewState,
  { contents }: ReviewInputs,
): string[] {
  const contexts = round.contexts.filter((context) => !contents.has(getSelectionKey(context)));
  const reasons = [...round.decisions, ...(round.followUps ?? []), ...invalidatedDecisions].map(
    ({ content }) => content,
  );
  return [...listPacketDigests({ ...round, contexts }), ...reasons, attempt?.receipt].filter(
    (digest) => digest !== undefined,
  );
}

function toSubjects(
  kind: "context" | "principal" | "role" | "hold",
  names: (string | undefined)[],
): Subject[] {
  return names.filter((name) => name !== undefined).map((name) => `${kind}/${name}` as const);
}
