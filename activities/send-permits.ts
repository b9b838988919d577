import { getSendAllowance } from "../domain/execution/backpressure.ts";
import { findSendingDefinition } from "../domain/execution/queue-requests.ts";
import { findReviewRow, readCurrentConfiguration } from "../ledger/index.ts";
import type { Services } from "./services.ts";

/** Within the margin that the activity's timeout leaves for its transactions. */
const maxWaitMs = 1000;

/**
 * Waits briefly while this worker's own sends fill the `concurrency` of review `id`'s destination.
 * The ledger enforces that limit, but a review that it queues costs a signal and a second activity.
 */
export async function acquireSendPermit(
  { ledger, sendPermits }: Services,
  id: string,
): Promise<Disposable | undefined> {
  if (!sendPermits) return undefined;
  const [row, configuration] = await Promise.all([
    findReviewRow(ledger, id),
    readCurrentConfiguration(ledger),
  ]);
  const name = row?.state.round.destination.name;
  const definition = name && findSendingDefinition({ configuration }, name);
  if (!definition) return undefined;
  const { concurrency } = getSendAllowance(definition, undefined, ledger.now());
  return sendPermits.acquire(name, concurrency, AbortSignal.timeout(maxWaitMs));
}
