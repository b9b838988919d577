import { z } from "zod";
import { Id } from "../values.ts";

export const nexusWorkflowPrefix = "countersign-nexus/";

/** Short enough that a workflow ID can hold it and a review ID. */
const EndpointName = z.string().regex(/^[\w-]{1,36}$/, "must be 1 to 36 letters, digits, _ and -");

export const NexusDefinition = z.strictObject({
  endpoints: z
    .record(
      EndpointName,
      z.strictObject({
        principal: Id.describe(
          "The principal that the endpoint acts as. Whoever Temporal lets call the endpoint proposes as this principal.",
        ),
      }),
    )
    .describe(
      "By a name of 1 to 36 letters, digits, `_` and `-`. Each is served on the task queue `countersign-nexus-NAME`.",
    ),
});
export type NexusDefinition = z.infer<typeof NexusDefinition>;

export function getNexusTaskQueue(endpoint: string): string {
  return `countersign-nexus-${endpoint}`;
}

/** The ID of the workflow that backs the operation of `endpoint` on review `reviewId`. */
export function getNexusWorkflowId(endpoint: string, reviewId: string): string {
  return `${nexusWorkflowPrefix}${endpoint}/${reviewId}`;
}

/** The workflow IDs that `sender` may name in `replyTo` for review `reviewId`, as an endpoint's principal. */
export function listNexusWorkflowIds(
  nexus: NexusDefinition | undefined,
  sender: string,
  reviewId: string,
): string[] {
  return Object.entries(nexus?.endpoints ?? {})
    .filter(([, { principal }]) => principal === sender)
    .map(([endpoint]) => getNexusWorkflowId(endpoint, reviewId));
}
