import { setImmediate } from "node:timers/promises";
import type { Client } from "@temporalio/client";
import type { z } from "zod";
import { CommandQuery } from "../../domain/api/queries.ts";
import {
  Claim,
  Comment,
  Decision,
  Heartbeat,
  Instruction,
  Lease,
  Outcome,
  Override,
  Proposal,
  Revision,
  Settlement,
} from "../../domain/api/requests.ts";
import { Review, RevisionPreview } from "../../domain/api/review.ts";
import { Problem } from "../../domain/problem.ts";
import type { RequestCommand } from "../../domain/review/commands/command.ts";
import {
  buildCommandResponse,
  editAndApprove,
  executeCommand,
  previewRevision,
} from "../../ledger/index.ts";
import type { Api } from "../api.ts";
import type { SignalDispatcher } from "../signal-dispatcher.ts";

type CommandRoute = [
  path: string,
  type: RequestCommand["type"],
  body: z.ZodType<RequestCommand["body"]>,
  summary: string,
];

const reviewResponseRoutes: CommandRoute[] = [
  [
    "decisions",
    "decide",
    Decision,
    "As a reviewer, give a verdict on one digest, or edit and approve",
  ],
  [
    "revisions",
    "revise",
    Revision,
    "As the proposer or a reviewer, edit the action, which opens a new round. Send the fields that change; `null` removes an optional one",
  ],
  [
    "override",
    "override",
    Override,
    "In an override role, approve one digest without its missing approvals",
  ],
  [
    "comments",
    "comment",
    Comment,
    "As the proposer, a reviewer or an operator, comment or reply to a question",
  ],
  [
    "withdrawal",
    "withdraw",
    Instruction,
    "As the proposer or an operator, withdraw the proposal, also while it awaits a resend",
  ],
  ["outcome", "report", Outcome, "As the proposer, report a claimed action's outcome"],
  ["settlement", "settle", Settlement, "As an operator, settle an unknown outcome with evidence"],
  [
    "reconciliation",
    "reconcile-now",
    Instruction,
    "As an operator, reconcile an unknown outcome now",
  ],
  [
    "retry",
    "retry",
    Instruction,
    "As an operator, retry a confirmed failure under a new operation ID",
  ],
  ["erasure", "erase", Instruction, "As an administrator, erase a finished review's content"],
];

const leaseResponseRoutes: CommandRoute[] = [
  ["claim", "claim", Claim, "As the proposer, claim the approval for a `caller` destination"],
  ["heartbeat", "heartbeat", Heartbeat, "As the proposer, extend the lease on a claimed action"],
];

/** Each route commits its command, responds, and then signals the workflow. */
export function addCommandRoutes(api: Api, signalDispatcher: SignalDispatcher): void {
  const { ledger, log } = api.services;
  const runCommand = async (
    id: string,
    request: RequestCommand,
    brief?: boolean,
  ): Promise<Lease | Review> => {
    const committed =
      request.type === "decide" && request.body.payload !== undefined
        ? await editAndApprove(ledger, id, request.sender, request.body)
        : await executeCommand(ledger, id, request);
    log.info(
      {
        review: id,
        command: request.type,
        sender: request.sender,
        refused: committed.refusal?.code,
      },
      "Command committed",
    );
    try {
      return committed.lease ?? (await buildCommandResponse(ledger, request, committed, brief));
    } finally {
      // After the response is sent, so that the workflow's task does not compete with building it.
      if (committed.shouldSignal)
        setImmediate()
          .then(() => signalDispatcher.enqueueSignal(id, request, committed))
          .catch((err) => log.error({ err, review: id }, "Could not build the signal"));
    }
  };

  api.addRoute({
    method: "POST",
    path: "/v1/reviews",
    summary: "With `proposes`, propose an action",
    isTransactional: true,
    body: Proposal,
    reply: Review,
    async handle({ viewer, body }) {
      if (body.replyTo?.namespace !== undefined) {
        assertSameNamespace(body.replyTo.namespace, await api.services.temporal);
        delete body.replyTo.namespace;
      }
      const request: RequestCommand = { type: "propose", sender: viewer.id, body };
      return runCommand(body.id, request) as Promise<Review>;
    },
  });

  api.addRoute({
    method: "POST",
    path: "/v1/reviews/{id}/revision-preview",
    summary:
      "Get a revision's error, or the policy, warnings and your seats in the round that it would open. It changes nothing",
    body: Revision,
    reply: RevisionPreview,
    handle: ({ viewer, params, body }) => previewRevision(ledger, params.id, viewer.id, body),
  });

  for (const route of [...reviewResponseRoutes, ...leaseResponseRoutes]) {
    const [path, type, schema, summary] = route;
    const returnsLease = leaseResponseRoutes.includes(route);
    api.addRoute({
      method: "POST",
      path: `/v1/reviews/{id}/${path}` as "/v1/reviews/{id}",
      summary,
      isTransactional: true,
      query: returnsLease ? undefined : CommandQuery,
      body: schema,
      reply: (returnsLease ? Lease : Review) as z.ZodType<Lease | Review>,
      async handle({ viewer, params, query, body }) {
        const request = { type, sender: viewer.id, body } as RequestCommand;
        return runCommand(params.id, request, query.brief);
      },
    });
  }
}

/** A signal cannot cross namespaces, so the `replyTo` workflow would never receive its result. */
function assertSameNamespace(namespace: string, { options }: Client): void {
  if (namespace === options.namespace) return;
  throw new Problem(
    "invalid",
    `/replyTo/namespace: the workflow is in ${namespace}, and Countersign can signal only in ${options.namespace}. Use a Nexus endpoint: awaitReview(proposal, { endpoint }).`,
  );
}
