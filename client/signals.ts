import type { Client } from "@temporalio/client";
import type { DecisionReceipt } from "../domain/api/queries.ts";
import type { Decision } from "../domain/api/requests.ts";
import { signalReview } from "../workflows/dispatch.ts";
import { reviewIdPrefix, signalNames } from "../workflows/messages.ts";
import { type Countersign, generateId } from "./countersign.ts";
import type { SignalOptions } from "./decide-update.ts";
import { CountersignError } from "./error.ts";
import { findSigner, type PrivateKey, signDecision } from "./signing.ts";
import { sleep } from "./transport.ts";

export type { DecideResult } from "../workflows/messages.ts";
export { type SignalOptions, submitDecision } from "./decide-update.ts";
export { findSigner, type PrivateKey, type Signer, signDecision } from "./signing.ts";

export interface Sender {
  /** A client for the namespace that Countersign's workers use. */
  temporal: Client;
  /** Authenticated as the principal that `key` is registered to. Used only for reads. */
  countersign: Countersign;
  key: PrivateKey;
}

const resendIntervalMs = 5000;

/**
 * Signs a decision, signals it, and returns once the ledger says whether it counted. Temporal
 * accepting a signal is only delivery: a run may be terminated before reading it, so it is resent.
 *
 * @example
 * const { counted, why } = await signalDecision({ temporal, countersign, key }, "E17", {
 *   digest,
 *   role: "facts",
 *   verdict: "approve",
 * });
 */
export async function signalDecision(
  { temporal, countersign, key }: Sender,
  reviewId: string,
  body: Omit<Decision, "id"> & { id?: string },
  { lasts, timeout = 60_000, signal }: SignalOptions = {},
): Promise<DecisionReceipt> {
  const deadlineMs = Date.now() + timeout;
  const decision = { ...body, id: body.id ?? generateId() };
  const signer = await findSigner(countersign, key);
  const message = await signDecision(signer, reviewId, decision, { lasts });
  let signalError: Error | undefined;
  do {
    signal?.throwIfAborted();
    // A failed RPC may still have delivered the signal, so the ledger is polled in both cases.
    signalError = await signalReview(temporal, reviewId, signalNames.decision, message).catch(
      (error) => error,
    );
    const resendAtMs = Math.min(Date.now() + resendIntervalMs, deadlineMs);
    for (let delayMs = 25; Date.now() < resendAtMs; delayMs = Math.min(2 * delayMs, 1000)) {
      await sleep(delayMs, signal);
      const receipt = await countersign
        .decision(reviewId, decision.id, { signal })
        .catch(suppressRetryableError);
      if (receipt) return verifyReceipt(receipt, { ...decision, sender: signer.principal });
    }
    const workflowHandle = temporal.workflow.getHandle(reviewIdPrefix + reviewId);
    if (
      !signalError &&
      (await workflowHandle.describe().catch(() => undefined))?.status.name === "FAILED"
    )
      throw new CountersignError("not-found", `There is no review ${reviewId}.`);
  } while (Date.now() < deadlineMs);
  const reason = signalError
    ? `the Temporal RPC failed with "${signalError.message}"`
    : "no worker has read the signal";
  throw new CountersignError(
    signalError ? "unreachable" : "timeout",
    `Decision ${decision.id} is not recorded yet: ${reason}. It may still count; repeat it under the same ID to find out.`,
    undefined,
    { cause: signalError },
  );
}

function suppressRetryableError(error: unknown): undefined {
  if (!(error instanceof CountersignError && (error.code === "not-found" || error.isTransient)))
    throw error;
}

/** A signal with a duplicate decision ID is dropped, and `receipt` then belongs to the other decision. */
function verifyReceipt(
  receipt: DecisionReceipt,
  sent: Decision & { sender: string },
): DecisionReceipt {
  const fields = ["sender", "onBehalfOf", "digest", "role", "verdict"] as const;
  if (fields.every((field) => receipt[field] === sent[field])) return receipt;
  throw new CountersignError(
    "conflict",
    `/id: ${sent.id} has been used for a different decision on this review.`,
  );
}
