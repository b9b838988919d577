import type { SendingDefinition } from "../config/destinations.ts";
import { defaultConcurrency } from "../config/send-options.ts";
import { getDestinationFingerprint } from "../policy/fingerprint.ts";
import type { Observation } from "../review/commands/command.ts";
import { parseDurationMs } from "../values.ts";

/** An open circuit breaker. From `retryAt`, it admits one probe at a time. */
export interface CircuitBreaker {
  /** The destination's fingerprint when it opened. */
  fingerprint: string;
  openedAt: number;
  failedAt: number;
  retryAt: number;
  /** The failure that opened it, plus each failed probe. */
  failureCount: number;
  /** A status or an error code. It holds no text of any review or response. */
  cause: string;
}

/** The state of one destination that all workers share. Times are wall times. */
export interface DestinationHead {
  breaker?: CircuitBreaker;
  /** The sends that count against `rateLimit`, in batches, oldest first. */
  sends?: { firstAt: number; lastAt: number; count: number }[];
}

/** How many sends a destination admits. */
export interface SendAllowance {
  /** The maximum number of sends in flight. */
  concurrency: number;
  /** The number of sends that may start together. At least 1. */
  burst: number;
  /** Set if no send may start before `until`. */
  delay?: { until: number; cause: "breaker" | "rate-limit" };
}

const maxProbeDelayMs = 60_000;
/** An action's later sends keep the delay short. Otherwise a few that always fail would take every probe. */
const maxEscalatingSendCount = 2;
export const maxRetryAfterMs = 86_400_000;
/** A stored time further ahead than this was written before the clock was corrected. */
const maxClockSkewMs = 5000;
/** Bounds the size of `sends`, whatever `rateLimit.count` is. */
const batchesPerPeriod = 50;
/** Requests take different times to arrive, so a send counts slightly longer than `period`. */
const maxRateMarginMs = 100;

/** A breaker says nothing about a destination whose address has since been changed. */
export function findOpenBreaker(
  definition: SendingDefinition,
  { breaker }: DestinationHead = {},
): CircuitBreaker | undefined {
  return breaker && breaker.fingerprint === getDestinationFingerprint(definition)
    ? breaker
    : undefined;
}

export function getSendAllowance(
  definition: SendingDefinition,
  head: DestinationHead | undefined,
  now: number,
): SendAllowance {
  const { concurrency = defaultConcurrency, rateLimit } = definition;
  const breaker = findOpenBreaker(definition, head);
  const allowance: SendAllowance = { concurrency: breaker ? 1 : concurrency, burst: Infinity };
  if (breaker && now < breaker.retryAt && breaker.failedAt <= now + maxClockSkewMs)
    return { ...allowance, burst: 1, delay: { until: breaker.retryAt, cause: "breaker" } };
  if (!rateLimit) return allowance;

  const sends = listCountedSends(rateLimit.period, head, now);
  const burst = rateLimit.count - sends.reduce((sum, { count }) => sum + count, 0);
  const [oldest] = sends;
  if (burst > 0 || !oldest) return { ...allowance, burst };
  const until = oldest.lastAt + getRateWindowMs(rateLimit.period);
  return { ...allowance, burst: 1, delay: { until, cause: "rate-limit" } };
}

/** Counts a send that starts at `now` against `rateLimit`. */
export function countSend(
  { rateLimit }: SendingDefinition,
  head: DestinationHead | undefined,
  now: number,
): DestinationHead | undefined {
  if (!rateLimit) return head;
  const sends = listCountedSends(rateLimit.period, head, now);
  const batchMs = parseDurationMs(rateLimit.period) / batchesPerPeriod;
  const isSameBatch = now < (sends.at(-1)?.firstAt ?? -Infinity) + batchMs;
  const { firstAt = now, lastAt = now, count = 0 } = (isSameBatch && sends.pop()) || {};
  const batch = { firstAt, lastAt: Math.max(lastAt, now), count: count + 1 };
  return { ...head, sends: [...sends, batch] };
}

/** Whether the send shows that the destination is unreachable or overloaded. */
export function isUnavailable({ result, retryAfterMs, isDeferred }: Observation): boolean {
  return (result === "unsent" && !isDeferred) || retryAfterMs !== undefined;
}

/**
 * Whether a probe timed out, lost its connection or got a server error. A 202 is `unknown` even when
 * the destination is healthy, and so may be any send of a module.
 */
function isInconclusive({ type }: SendingDefinition, observation: Observation): boolean {
  const isServerError = (findStatus(observation) ?? 500) >= 500;
  return observation.result === "unknown" && type !== "module" && isServerError;
}

/** Opens, extends or closes the circuit breaker. Returns `head` itself if nothing changes. */
export function updateBreaker(
  definition: SendingDefinition,
  head: DestinationHead | undefined,
  observation: Observation,
  { isProbe, sendCount, now }: { isProbe: boolean; sendCount: number; now: number },
): DestinationHead | undefined {
  const breaker = findOpenBreaker(definition, head);
  if (!isUnavailable(observation)) {
    if (!breaker || !isProbe) return head;
    if (!isInconclusive(definition, observation)) return { ...head, breaker: undefined };
  }
  const retryAfterMs = Math.min(observation.retryAfterMs ?? 0, maxRetryAfterMs);
  // A send that started before the breaker opened is part of the same failure.
  if (breaker && !isProbe) {
    const retryAt = now + retryAfterMs;
    const isExtended = retryAfterMs > 0 && retryAt > breaker.retryAt;
    return isExtended ? { ...head, breaker: { ...breaker, retryAt } } : head;
  }
  // Half of the action's own backoff, so another action is the next probe: this one may be the cause.
  const failureCount = (breaker?.failureCount ?? 0) + 1;
  const exponent = sendCount > maxEscalatingSendCount ? 0 : failureCount - 1;
  const delayMs = Math.min(
    (parseDurationMs(definition.backoff) / 2) * 2 ** exponent,
    maxProbeDelayMs,
  );
  return {
    ...head,
    breaker: {
      fingerprint: getDestinationFingerprint(definition),
      openedAt: breaker?.openedAt ?? now,
      failedAt: now,
      retryAt: now + Math.ceil(Math.max(delayMs, retryAfterMs)),
      failureCount,
      cause: describeCause(observation),
    },
  };
}

const errorCodePattern =
  /\b(ECONNREFUSED|ECONNRESET|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|EHOSTUNREACH|ENETUNREACH)\b/;

function findStatus({ evidence }: Observation): number | undefined {
  const { status } = (evidence ?? {}) as { status?: unknown };
  return typeof status === "number" ? status : undefined;
}

function describeCause(observation: Observation): string {
  const status = findStatus(observation);
  if (status !== undefined) return `It answered with status ${status}`;
  const code = errorCodePattern.exec(JSON.stringify(observation.evidence ?? ""))?.[1];
  if (code) return `The connection failed with ${code}`;
  return observation.result === "unsent" ? "A send could not be delivered" : "A send got no result";
}

function getRateWindowMs(period: string): number {
  const periodMs = parseDurationMs(period);
  return periodMs + Math.min(Math.ceil(periodMs / 10), maxRateMarginMs);
}

function listCountedSends(
  period: string,
  head: DestinationHead | undefined,
  now: number,
): NonNullable<DestinationHead["sends"]> {
  const windowStart = now - getRateWindowMs(period);
  return (head?.sends ?? []).filter(
    ({ lastAt }) => lastAt > windowStart && lastAt <= now + maxClockSkewMs,
  );
}
