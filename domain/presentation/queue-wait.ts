import { findOpenBreaker, getSendAllowance } from "../execution/backpressure.ts";
import { findSendingDefinition } from "../execution/queue-requests.ts";
import { parseQueueName } from "../execution/queue-ticket.ts";
import { getHead, type ReviewInputs } from "../review/inputs.ts";
import type { WaitReason } from "../review/reason.ts";
import type { ReviewSnapshot } from "../review/snapshot.ts";
import { formatIsoTime } from "../values.ts";

/** What a queued review waits for. It names no other review. */
export function findQueueWait(
  { schedule }: ReviewSnapshot,
  inputs: ReviewInputs,
): WaitReason | undefined {
  const queue = schedule.ticket?.waitsOn;
  if (!queue) return undefined;
  const { kind, name } = parseQueueName(queue);
  if (kind !== "destination") return { code: "awaits-turn" };
  const definition = findSendingDefinition(inputs, name);
  const head = getHead(inputs, "destination", name);
  if (!definition) return undefined;
  const { delay } = getSendAllowance(definition, head, inputs.wallTime);
  if (delay) return { code: `awaits-${delay.cause}`, until: formatIsoTime(delay.until) };
  return { code: findOpenBreaker(definition, head) ? "awaits-breaker" : "awaits-slot" };
}
