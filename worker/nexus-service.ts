import { ApplicationFailure } from "@temporalio/client";
import type { PayloadCodec } from "@temporalio/common";
import { startWorkflow, WorkflowRunOperationHandler } from "@temporalio/nexus";
import {
  HandlerError,
  OperationError,
  operation,
  type ServiceHandler,
  service,
  serviceHandler,
} from "nexus-rpc";
import { z } from "zod";
import { commitEndpointRequest } from "../activities/nexus.ts";
import type { Services } from "../activities/services.ts";
import { Proposal } from "../domain/api/requests.ts";
import type { ReviewResult } from "../domain/api/review-result.ts";
import { maxBodyBytes, parseJson, validateInput } from "../domain/api/validation.ts";
import { getNexusWorkflowId } from "../domain/config/nexus.ts";
import { Problem } from "../domain/problem.ts";
import { getOwnValue } from "../domain/values.ts";
import { readCurrentConfiguration } from "../ledger/index.ts";
import { nexusNames, taskQueue } from "../workflows/messages.ts";

const EndpointProposal = Proposal.omit({ replyTo: true });
/** The SDK's operation token, once decoded from base64url. */
const OperationToken = z.object({ wid: z.string() });

/** Gives the handler its input as JSON text, since the SDK's parser would round a 64-bit number. */
export const jsonTextCodec: PayloadCodec = {
  encode: async (payloads) => payloads,
  decode: async (payloads) =>
    payloads.map(({ metadata, data }) => ({
      metadata,
      data: Buffer.from(JSON.stringify(new TextDecoder().decode(data ?? undefined))),
    })),
};

/** The service of one endpoint. Its operation proposes as the endpoint's principal, and waits for the result. */
export function createNexusService(services: Services, endpoint: string): ServiceHandler {
  const handler = new WorkflowRunOperationHandler<string, ReviewResult>(async (context, json) => {
    const id = await proposeAction(services, endpoint, json).catch(throwNexusError);
    return startWorkflow(context, "nexusReviewWorkflow", {
      workflowId: getNexusWorkflowId(endpoint, id),
      taskQueue,
      args: [id],
      workflowIdConflictPolicy: "USE_EXISTING",
    });
  });
  const definition = service(nexusNames.service, {
    [nexusNames.operation]: operation<string, ReviewResult>(),
  });
  return serviceHandler(definition, {
    [nexusNames.operation]: {
      start: (context, json) => handler.start(context, json),
      // The SDK cancels whichever workflow a token names.
      cancel(context, token) {
        const { wid } = OperationToken.parse(
          JSON.parse(Buffer.from(token, "base64url").toString()),
        );
        if (!wid.startsWith(getNexusWorkflowId(endpoint, "")))
          throw new HandlerError(
            "NOT_FOUND",
            `Endpoint ${endpoint} has no operation with this token.`,
          );
        return handler.cancel(context, token);
      },
    },
  });
}

/** Returns the review's ID. */
async function proposeAction(services: Services, endpoint: string, json = ""): Promise<string> {
  const { nexus } = await readCurrentConfiguration(services.ledger);
  const sender = getOwnValue(nexus?.endpoints, endpoint)?.principal;
  if (!sender)
    throw new Problem("forbidden", `The configuration has no Nexus endpoint ${endpoint}.`);
  if (Buffer.byteLength(json) > maxBodyBytes)
    throw new Problem("too-large", `The proposal exceeds the limit of ${maxBodyBytes} bytes.`);
  const proposal = validateInput(EndpointProposal, parseJson(json));
  const body = { ...proposal, replyTo: { workflowId: getNexusWorkflowId(endpoint, proposal.id) } };
  await commitEndpointRequest(services, body.id, { type: "propose", sender, body });
  return body.id;
}

/** A refusal fails the operation. Temporal retries any other error. */
function throwNexusError(error: unknown): never {
  if (!(error instanceof Problem) || error.status >= 429) throw error;
  const cause = ApplicationFailure.nonRetryable(error.message, error.code);
  throw new OperationError("failed", error.message, { cause });
}
