import type { Decision, HITLRequest, HITLResponse, ToolApprovalDecision } from "langchain";
import type { Countersign } from "../countersign.ts";
import { CountersignError } from "../error.ts";
import { isJsonEqual, toJsonValue } from "../gate/call.ts";
import { isReviewRequest, type ReviewRequest } from "./interrupts.ts";

type Interrupt = { id?: string; value?: unknown };
type AnyDecision = Decision | ToolApprovalDecision;

const verdictByDecisionType = {
  approve: "approve",
  edit: "approve",
  reject: "reject",
  respond: "answer",
} as const;

/** LangGraph lists interrupts in arrival order, but a batch's decisions are matched by index. */
function listRequestsInCallOrder(interrupts: Interrupt[]): ReviewRequest[] {
  const requests = interrupts.map(({ value }) => value).filter(isReviewRequest);
  return requests.sort((a, b) => (a.position ?? 0) - (b.position ?? 0));
}

/**
 * Converts the paused calls to the single request that `humanInTheLoopMiddleware` makes in its batched mode.
 *
 * @example
 * const { __interrupt__: interrupts } = await agent.invoke(input, config);
 * const resume = await promptReviewer(asBatch(interrupts));
 */
export function asBatch(interrupts: Interrupt[]): HITLRequest {
  const requests = listRequestsInCallOrder(interrupts);
  return {
    actionRequests: requests.map(({ name, args, description }) => ({ name, args, description })),
    reviewConfigs: requests.map(({ name, allowedDecisions }) => ({
      actionName: name,
      allowedDecisions,
    })),
  };
}

/**
 * Records, as `reviewer`, the resume value of a UI built for `humanInTheLoopMiddleware`:
 * `{ decisions }` in the order of `asBatch`, or decisions by interrupt ID.
 *
 * @example
 * await recordDecisions(reviewer, interrupts, { decisions: [{ type: "approve" }] }, { role: "support" });
 * await agent.invoke(null, config);
 */
export async function recordDecisions(
  reviewer: Countersign,
  interrupts: Interrupt[],
  resume: HITLResponse | Record<string, ToolApprovalDecision>,
  options: { role: string; onBehalfOf?: string },
): Promise<void> {
  const pairs = matchDecisionsToRequests(interrupts, resume);
  for (const [{ name, allowedDecisions }, decision] of pairs) {
    if (!allowedDecisions.includes(decision.type))
      throwInvalidInput(`${name} does not allow the decision "${decision.type}".`);
    if ((getEditedAction(decision)?.name ?? name) !== name)
      throwInvalidInput(`An edit cannot turn ${name} into another tool.`);
  }
  for (const [request, decision] of pairs)
    await recordDecision(reviewer, request, decision, options);
}

function matchDecisionsToRequests(
  interrupts: Interrupt[],
  resume: HITLResponse | Record<string, ToolApprovalDecision>,
): [ReviewRequest, AnyDecision][] {
  if (Array.isArray(resume.decisions)) {
    const requests = listRequestsInCallOrder(interrupts);
    if (requests.length !== resume.decisions.length)
      throwInvalidInput(
        `There are ${resume.decisions.length} decisions for ${requests.length} paused calls.`,
      );
    return resume.decisions.map((decision, index) => [requests[index] as ReviewRequest, decision]);
  }
  return Object.entries(resume).map(([id, decision]) => {
    const value = interrupts.find((interrupt) => interrupt.id === id)?.value;
    return isReviewRequest(value)
      ? [value, decision]
      : throwInvalidInput(`No paused call has the interrupt ID ${id}.`);
  });
}

async function recordDecision(
  reviewer: Countersign,
  { review, args }: ReviewRequest,
  decision: AnyDecision,
  { role, onBehalfOf }: { role: string; onBehalfOf?: string },
): Promise<void> {
  let { digest } = review;
  const edit = getEditedAction(decision);
  if (edit && !isJsonEqual(edit.args, args)) {
    const revised = await reviewer.revise(review.id, {
      digest,
      payload: toJsonValue(edit.args),
      onBehalfOf,
    });
    // Unless the policy lets an editor approve, the edit needs another reviewer's approval.
    if (revised.status !== "pending" || !revised.packet?.policy.editorMayApprove) return;
    digest = revised.digest;
  }
  const reason = "message" in decision ? decision.message : undefined;
  await reviewer.decide(review.id, {
    digest,
    role,
    verdict: verdictByDecisionType[decision.type],
    reason,
    onBehalfOf,
  });
}

function getEditedAction(decision: AnyDecision): { name: string; args: unknown } | undefined {
  if (decision.type !== "edit") return undefined;
  const edit = "editedAction" in decision ? decision.editedAction : decision.edited_action;
  return edit ?? throwInvalidInput("An edit needs editedAction or edited_action.");
}

function throwInvalidInput(message: string): never {
  throw new CountersignError("invalid", message);
}
