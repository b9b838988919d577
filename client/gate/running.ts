import type { Lease, Outcome } from "../../domain/api/requests.ts";
import type { Json } from "../../domain/values.ts";
import { type Countersign, generateId } from "../countersign.ts";
import { CountersignError, hasErrorCode } from "../error.ts";
import { encodePath, sleep, toJson } from "../transport.ts";
import { type GateCall, IncompleteError, NothingHappened } from "./call.ts";

const longestEvidence = 200_000;
const reportIsRetriedFor = 300_000;

export type Observation<Value> =
  | { status: "succeeded"; value: Value }
  | { status: "failed" | "incomplete" | "unknown"; error: string };

export async function captureObservation<Value>(
  act: () => Promise<Value>,
): Promise<Observation<Value>> {
  try {
    return { status: "succeeded", value: await act() };
  } catch (error) {
    // Frameworks wrap errors, but a cause says nothing of what the wrapper did before it.
    const status =
      error instanceof NothingHappened
        ? "failed"
        : error instanceof IncompleteError
          ? "incomplete"
          : "unknown";
    return { status, error: error instanceof Error ? error.message : String(error) };
  }
}

/** Renews the lease until the returned function is called. */
export function startLeaseRenewal(client: Countersign, id: string, lease: Lease): () => void {
  const ended = new AbortController();
  // The bounds allow for a clock that disagrees with the server's.
  const third = (Date.parse(lease.leaseEndsAt) - Date.now()) / 3;
  const timer = setInterval(
    // A lost lease reads as unknown until the report arrives, so the action carries on.
    () => client.heartbeat(id, lease.operationId, { signal: ended.signal }).catch(() => {}),
    Math.min(Math.max(third, 250), 10_000),
  );
  return () => {
    clearInterval(timer);
    ended.abort();
  };
}

/** Never throws, since the action has run. Returns why the report was lost, if it was. */
export async function reportObservation(
  client: Countersign,
  id: string,
  operationId: string,
  observation: Observation<unknown>,
  { record = true, shutdown }: Pick<GateCall<unknown>, "record" | "shutdown"> = {},
): Promise<string | undefined> {
  const { status } = observation;
  const evidence = record
    ? buildEvidence(observation)
    : { omitted: "The caller keeps it private." };
  const path = encodePath`/v1/reviews/${id}/outcome`;
  const send = async (outcome: Outcome): Promise<void> => {
    const endsAt = Date.now() + reportIsRetriedFor;
    for (;;) {
      try {
        await client.transport.request("POST", path, { body: outcome, query: { brief: true } });
        return;
      } catch (error) {
        const mayPass = error instanceof CountersignError && error.isTransient;
        if (!mayPass || shutdown?.aborted || Date.now() > endsAt) throw error;
        await sleep(1000);
      }
    }
  };
  const outcome = { id: generateId(), operationId, status };
  try {
    await send({ ...outcome, evidence }).catch((error) =>
      hasErrorCode(error, "invalid", "too-large")
        ? send({ ...outcome, evidence: { omitted: "The record cannot hold it." } })
        : Promise.reject(error),
    );
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

function buildEvidence(observation: Observation<unknown>): Json {
  try {
    const text = toJson(
      observation.status === "succeeded"
        ? { result: observation.value }
        : { error: observation.error },
    );
    return text.length > longestEvidence ? { omitted: "It is too large." } : JSON.parse(text);
  } catch {
    return { omitted: "It has no JSON form." };
  }
}
