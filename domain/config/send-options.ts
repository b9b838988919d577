import { z } from "zod";
import { Duration, parseDurationMs } from "../values.ts";

export const defaultConcurrency = 5;

const Timeout = Duration.refine(
  (timeout) => parseDurationMs(timeout) <= 3_600_000,
  "must be at most 1h",
);

/** The fields of every destination that Countersign itself sends to. */
export const sendOptionFields = {
  timeout: Timeout.default("10s").describe(
    "The time limit of one send, poll, lookup or fence. At most `1h`.",
  ),
  backoff: Duration.default("500ms").describe(
    "The first delay between tries. It doubles, up to 5 minutes between sends and an hour between lookups.",
  ),
  maxSends: z
    .int()
    .min(1)
    .max(100)
    .default(100)
    .describe(
      "How many sends may be `unsent` before the outcome is `failed`. With the default `backoff`, 100 take over 7 hours.",
    ),
  concurrency: z.int().min(1).max(500).optional().meta({
    description:
      "The most sends in flight, across all workers. Lookups, fences and polls do not count.",
    default: defaultConcurrency,
  }),
  rateLimit: z
    .strictObject({
      count: z.int().min(1).describe("The most sends that start within any `period`."),
      period: Duration.describe("The length of the sliding window."),
    })
    .optional()
    .describe("Limits how fast sends start, across all workers."),
};

/** The fields of a destination that may support reconciling an unknown outcome. */
export const reconcileOptionFields = {
  deduplicatesFor: Duration.optional().describe(
    "How long the destination remembers an operation ID. Within that time, a send whose outcome is `unknown` is repeated. It must be longer than `timeout`.",
  ),
  fenceAfter: Duration.default("1m").describe(
    "How long the last send may take to arrive. After that its operation ID is fenced or, without a fence, an operator is needed.",
  ),
};
