import type { CallReply } from "../../domain/api/call.ts";
import type { Action, Lease } from "../../domain/api/requests.ts";
import type { Review } from "../../domain/api/review.ts";
import { getRoundAction } from "../../domain/api/review-result.ts";
import { formatAgainHint } from "../../domain/presentation/call-outcome.ts";
import { type Countersign, generateId } from "../countersign.ts";
import { CountersignError, hasErrorCode } from "../error.ts";
import { sleep } from "../transport.ts";
import type { GateCall } from "./call.ts";
import { buildRunOutcome, type GateOutcome, type GateResult } from "./result.ts";
import {
  captureObservation,
  type Observation,
  reportObservation,
  startLeaseRenewal,
} from "./running.ts";

/** Below the transport's request timeout. */
const maxPollMs = 20_000;
const pollRetryDelayMs = 200;

/**
 * The core of every adapter: ask `POST /v1/calls`, run what it claims, renew the lease, report.
 * If it throws, this call has run nothing.
 */
export async function runGatedCall<Value>(
  client: Countersign,
  call: GateCall<Value>,
): Promise<GateResult<Value>> {
  const reply = await requestClaim(client, call);
  const { action, operationId, leaseEndsAt, notice, details, ...result } = reply;
  const { review, edited } = reply;
  const outcome =
    reply.status === "claimed"
      ? await runAction(client, call, review.id, reply as Lease & { action: Action })
      : reply.status === "unknown" && (await reconcileOutcome(client, call, details as Review));
  if (outcome)
    return {
      ...outcome,
      message: prependEditNotice(reply, outcome.message),
      review,
      ...(edited && { edited }),
    };
  const hint = formatAgainHint(review.id, call.id !== undefined);
  const message = result.message.replace(hint, () => call.againHint ?? hint).trimEnd();
  return { ...result, message } as GateResult<Value>;
}

/** Polls until the call is claimed, has another result or times out. `objection` precedes the claim. */
async function requestClaim(client: Countersign, call: GateCall<unknown>): Promise<CallReply> {
  const { request, id, identity, again, signal } = call;
  const endsAt = Date.now() + (call.timeout ?? Infinity);
  const body = { ...request, id, identity, again, attemptId: generateId(), inspect: true };
  const sendCall = (after?: string, waitMs?: number): Promise<CallReply> => {
    signal?.throwIfAborted();
    // A request without `wait` can claim, and a claim whose reply nobody read would become unknown.
    return client.transport.request("POST", "/v1/calls", {
      body: { ...body, after, wait: waitMs && `${waitMs}ms` },
      signal,
      isAbortable: waitMs !== undefined,
    });
  };

  let reply = await sendCall();
  call.onJoined?.(reply.review);
  for (let knownVersion: string | undefined; reply.status === "pending";) {
    const review = reply.details as Review;
    const isNew = review.version !== knownVersion;
    knownVersion = review.version;
    if (!isNew && Date.now() >= endsAt) break;
    if (!isNew) await sleep(pollRetryDelayMs, signal);
    if (review.execution.claimable) {
      const objection = await call.objection(getRoundAction(review) as Action, review);
      if (objection) return refuseAction(client, reply, review, objection);
      reply = await sendCall(knownVersion);
      continue;
    }
    if (isNew && call.onWaiting?.(review) === true) break;
    const waitMs = Math.min(Math.ceil(endsAt - Date.now()), maxPollMs);
    if (waitMs <= 0) break;
    // The wait outlasts an outage.
    const previous = reply;
    reply = await sendCall(knownVersion, waitMs).catch((error) =>
      error instanceof CountersignError && error.isTransient ? previous : Promise.reject(error),
    );
  }
  return reply;
}

/** Leaves the approval unclaimed, and tells the reviewers why. */
async function refuseAction(
  client: Countersign,
  reply: CallReply,
  { id, round }: Review,
  objection: string,
): Promise<CallReply> {
  await client
    .comment(id, { id: `refused-${round}`, text: `Not run. ${objection}` })
    .catch((error) => hasErrorCode(error, "conflict") || Promise.reject(error));
  const message = prependEditNotice(reply, `It was approved, but did not run. ${objection}`);
  return { ...reply, status: "refused", message };
}

function prependEditNotice({ notice }: CallReply, message: string): string {
  return notice ? `${notice} ${message}` : message;
}

async function runAction<Value>(
  client: Countersign,
  call: GateCall<Value>,
  id: string,
  claim: Lease & { action: Action },
): Promise<GateOutcome<Value>> {
  const { action, operationId } = claim;
  const stopRenewal = startLeaseRenewal(client, id, claim);
  try {
    // A copy, so that a lookup gets the approved arguments even if the action changes them.
    const ran = await captureObservation(() => call.run(structuredClone(action), operationId));
    const found =
      ran.status === "unknown" ? await lookUpOutcome(call, action, operationId) : undefined;
    return await finishExecution(client, call, id, operationId, found ?? ran);
  } finally {
    stopRenewal();
  }
}

async function reconcileOutcome<Value>(
  client: Countersign,
  call: GateCall<Value>,
  review: Review,
): Promise<GateOutcome<Value> | undefined> {
  const { operationId = "", round } = review.execution;
  const action = getRoundAction(review);
  if (action?.operation !== call.request.operation || round !== review.round) return undefined;
  const found = await lookUpOutcome(call, action, operationId);
  if (!found) return undefined;
  const outcome = await finishExecution(client, call, review.id, operationId, found);
  return {
    ...outcome,
    message: `An earlier call started it, and a lookup found the outcome. ${outcome.message}`,
  };
}

async function lookUpOutcome<Value>(
  call: GateCall<Value>,
  action: Action,
  operationId: string,
): Promise<Observation<Value> | undefined> {
  const found = await captureObservation(async () =>
    call.lookup?.(structuredClone(action), operationId),
  );
  if (found.status !== "succeeded") return found.status === "failed" ? found : undefined;
  // A store's "no such row" is as often null, false or an empty list.
  const { value } = found;
  const isAbsent = !value || (Array.isArray(value) && value.length === 0);
  return isAbsent ? undefined : { status: "succeeded", value };
}

async function finishExecution<Value>(
  client: Countersign,
  call: GateCall<Value>,
  id: string,
  operationId: string,
  observation: Observation<Value>,
): Promise<GateOutcome<Value>> {
  const lost = await reportObservation(client, id, operationId, observation, call);
  const outcome = buildRunOutcome(observation);
  if (!lost) return outcome;
  return {
    ...outcome,
    message: `${outcome.message} The record lacks this outcome, since the report was lost: ${lost}`,
  };
}
