import type { Comment, Instruction, Proposal, Revision } from "../../api/requests.ts";
import { listNexusWorkflowIds, nexusWorkflowPrefix } from "../../config/nexus.ts";
import { matchesAnyPattern } from "../../patterns.ts";
import { diffJson } from "../../pointers.ts";
import { assertAllowed, isProposer, requirePrincipal, resolveActor } from "../../policy/access.ts";
import { assertAuthorized } from "../../policy/authorization.ts";
import { listRejections } from "../../policy/carry.ts";
import { collectEdits, findRemainingEditors } from "../../policy/editors.ts";
import { assertProposedForPerson } from "../../policy/on-behalf-of.ts";
import { assertEditable } from "../../policy/reviewer-edits.ts";
import { requireOperation } from "../../policy/routing.ts";
import { formatReason } from "../../presentation/reasons.ts";
import { hasPermission, type Principal } from "../../principal.ts";
import { Problem } from "../../problem.ts";
import type { Json } from "../../values.ts";
import type { ReviewChange } from "../change.ts";
import { getDraft } from "../inputs.ts";
import { findStaleness } from "../staleness.ts";
import { isOpen } from "../state.ts";
import type { CommandResult } from "./command.ts";
import { buildProposedDraft, buildRevisedDraft } from "./draft.ts";
import { assertIndependentFacts, validateDraft, validateReviewerEdit } from "./draft-validation.ts";
import { openRound } from "./round.ts";

export function proposeAction(
  change: ReviewChange,
  sender: string,
  proposal: Proposal,
): CommandResult {
  const { inputs } = change;
  const { contexts = [], replyTo, onBehalfOf } = proposal;
  const { person, actor } = resolveActor(inputs, sender, onBehalfOf);
  const operation = requireOperation(inputs.configuration, proposal.operation);
  assertMayPropose(person, proposal.operation);
  assertProposedForPerson(operation, proposal.operation, person);
  assertAllowed(
    !replyTo ||
      (replyTo.workflowId.startsWith(nexusWorkflowPrefix)
        ? listNexusWorkflowIds(inputs.configuration.nexus, sender, proposal.id).includes(
            replyTo.workflowId,
          )
        : matchesAnyPattern(operation.replyTo ?? [], replyTo.workflowId)),
    `/replyTo: the configuration of ${proposal.operation} does not list that workflow ID under replyTo.`,
  );
  const draft = buildProposedDraft(proposal, inputs);
  const content = change.storeContent(draft as Json);
  change.appendEvent({
    type: "proposed",
    ...actor,
    replyTo: replyTo?.workflowId,
    ...(operation.requireOnBehalfOf && {
      requireOnBehalfOf: true,
      senderKind: requirePrincipal(inputs, sender).kind,
    }),
    content,
  });
  // After the event, because routes read the proposer from the state.
  const basis = validateDraft(change.state, draft, contexts, inputs);
  if ("contextsToPull" in basis) return basis;
  openRound(
    change,
    { ...basis, draft: content, revision: 1, author: person.id },
    { code: "proposed" },
  );
  return {};
}

export function reviseAction(
  change: ReviewChange,
  sender: string,
  request: Revision,
  approvingRole?: string,
): CommandResult {
  const { state, inputs } = change;
  const { round } = state;
  const { digest, contexts = [], onBehalfOf, reason } = request;
  const { person, actor } = resolveActor(inputs, sender, onBehalfOf);
  assertAuthorized(change, { type: "revise" }, person.id);
  if (digest !== round.digest) {
    throw new Problem(
      "stale",
      `/digest: the review is now in round ${round.round}, because ${formatReason(round.why)}.`,
    );
  }

  // Otherwise one request could clear a rejection, or approve facts, that its sender never saw.
  if (approvingRole)
    assertAuthorized(
      change,
      { type: "decide", round, role: approvingRole, verdict: "approve" },
      person.id,
    );

  const draft = buildRevisedDraft(state, request, inputs);
  assertEditable(state, draft, person, inputs);
  const current = getDraft(round, inputs);
  const isSameContent = !diffJson(
    [current.action, current.contexts] as Json,
    [draft.action, draft.contexts] as Json,
  );
  if (isSameContent && approvingRole) return { digest };
  const appendReason = (): void => {
    if (reason)
      change.appendEvent({ type: "commented", ...actor, content: change.storeContent(reason) });
  };
  // Labels are not in the packet, so there is nothing new to review.
  if (isSameContent && diffJson(state.heading?.labels, draft.labels)) {
    change.appendEvent({ type: "relabeled", ...actor, content: change.storeContent(draft.labels) });
    appendReason();
    return {};
  }
  const { operation } = draft.action;
  const definition = requireOperation(inputs.configuration, operation);
  const proposer = requirePrincipal(inputs, state.proposer);
  assertMayPropose(proposer, operation);
  assertProposedForPerson(definition, operation, proposer);
  if (!isProposer(state, person) && !hasPermission(person, "proposes", operation))
    validateReviewerEdit(state, draft, inputs);
  const basis = validateDraft(state, draft, contexts, inputs);
  if ("contextsToPull" in basis) return basis;
  assertIndependentFacts(state, basis, [sender, person.id], inputs);
  if (isSameContent && isOpen(state) && !findStaleness(state, inputs))
    throw new Problem("invalid", "The revision changes nothing.");

  // A service that proposed for a person also edits for that person, even without `onBehalfOf`.
  const author = person.id === state.via ? state.proposer : person.id;
  const revision = round.revision + 1;
  const edits = collectEdits(inputs.rounds.get(state.id).map(({ outline }) => outline));
  const remainingEditors = findRemainingEditors(edits, draft, change.readContent);
  // Asking again after a failure or an expiry edits nothing. Clearing a rejection this way does.
  const isResubmission =
    isSameContent &&
    (state.attempt || state.status === "expired") &&
    listRejections(round).length === 0;
  const keptEditors = isSameContent ? (round.editors ?? []) : [];
  const editors = [
    ...new Set([...remainingEditors, ...keptEditors, ...(isResubmission ? [] : [author])]),
  ];
  const content = change.storeContent(draft as Json);
  change.appendEvent({ type: "revised", ...actor, revision, basedOn: digest, content });
  openRound(
    change,
    { ...basis, draft: content, revision, author },
    { code: "revised", principal: person.id, revision },
    editors,
  );
  appendReason();
  return approvingRole ? { digest: state.round.digest } : {};
}

export function withdrawReview(
  change: ReviewChange,
  sender: string,
  { reason }: Instruction,
): undefined {
  assertAuthorized(change, { type: "withdraw" }, sender);
  change.appendEvent({
    type: "withdrawn",
    principal: sender,
    content: change.storeContent(reason),
  });
}

export function addComment(change: ReviewChange, sender: string, { text }: Comment): undefined {
  assertAuthorized(change, { type: "comment" }, sender);
  change.appendEvent({ type: "commented", principal: sender, content: change.storeContent(text) });
}

function assertMayPropose(principal: Principal, operation: string): void {
  assertAllowed(
    hasPermission(principal, "proposes", operation),
    `${principal.id} may not propose ${operation}: that takes a grant under "proposes".`,
  );
}
