import { RawValue } from "@temporalio/common";
import { createNexusServiceClient } from "@temporalio/workflow";
import { operation, service } from "nexus-rpc";

/** The wire contract, as another language would follow it: this file imports nothing of Countersign's. */
export function callReviewOperation(endpoint: string, proposal: unknown) {
  const definition = service("countersign", { review: operation() });
  return createNexusServiceClient({ endpoint, service: definition }).executeOperation(
    "review",
    proposal,
  );
}

export function callWithJson(endpoint: string, json: string) {
  const encoder = new TextEncoder();
  const payload = {
    metadata: { encoding: encoder.encode("json/plain") },
    data: encoder.encode(json),
  };
  return callReviewOperation(endpoint, RawValue.fromPayload(payload));
}
