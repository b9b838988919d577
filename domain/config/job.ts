import { z } from "zod";
import { Duration, Pointer, parseDurationMs } from "../values.ts";
import { createUrlTemplateSchema, placeholderPattern } from "./connections.ts";
import { ExpectedValue } from "./response-match.ts";

export const defaultJobTiming = { pollInterval: "10s", deadline: "24h" };

export const JobTiming = z.strictObject({
  pollInterval: Duration.refine(
    (duration) => parseDurationMs(duration) > 0,
    "must be longer than zero",
  )
    .default(defaultJobTiming.pollInterval)
    .describe("The delay between polls. It grows to a tenth of the job's age, up to 15 minutes."),
  deadline: Duration.default(defaultJobTiming.deadline).describe(
    "The time from acceptance after which an unfinished job is `unknown`. Polling continues, so a job that ends later is recognised.",
  ),
});
export type JobTiming = z.infer<typeof JobTiming>;

export function isPointerPlaceholder(name: string): boolean {
  return Pointer.min(1).safeParse(name).success;
}

/** Returns the pointer of a `url` such as `{/links/status}`, which the response supplies whole. */
export function findWholeUrlPointer(url: string): string | undefined {
  return /^\{(\/[^{}]*)\}$/.exec(url)?.[1];
}

const UrlTemplate = createUrlTemplateSchema();

const JobUrl = z.string().superRefine((url, context) => {
  if (isPointerPlaceholder(findWholeUrlPointer(url) ?? "")) return;
  const urlWithoutPointers = url.replace(placeholderPattern, (placeholder, name: string) =>
    isPointerPlaceholder(name) ? "{target}" : placeholder,
  );
  for (const { message } of UrlTemplate.safeParse(urlWithoutPointers).error?.issues ?? [])
    context.addIssue({ code: "custom", message });
});

/** By JSON Pointer: the value, or one of the values, that the job's response must contain. */
const JobMatch = z
  .record(Pointer, z.union([ExpectedValue, z.array(ExpectedValue).min(1)]))
  .refine((match) => Object.keys(match).length > 0, "must name a value, as in { /status: … }");
export type JobMatch = z.infer<typeof JobMatch>;

export const HttpJob = JobTiming.extend({
  statuses: z
    .array(z.int().min(200).max(299))
    .min(1)
    .default([202])
    .describe(
      "The statuses of a send's response that start a job. So does a 200 or 201 that has another value at a pointer of `success` or `failure`.",
    ),
  url: JobUrl.optional().describe(
    "Where to poll, on the destination's own origin; by default the `Location` header. It may contain JSON Pointers into the response's body, as in `{/id}`, and the placeholders of the destination's `url`. A pointer alone supplies the whole URL.",
  ),
  success: JobMatch.describe(
    "The value, or one of the values, of a job that has succeeded. Every pointer must match.",
  ),
  failure: JobMatch.optional().describe(
    "The same for a job that has ended without success, which is `incomplete`. It wins if both match.",
  ),
}).refine(
  ({ success, failure }) =>
    !failure ||
    Object.entries(failure).some(
      ([pointer, values]) =>
        ![values].flat().some((value) => [success[pointer]].flat().includes(value)),
    ),
  { path: ["failure"], error: "must differ from success, or a successful job would match it" },
);
export type HttpJob = z.infer<typeof HttpJob>;

export function checkHttpJob(
  { url, job, successStatuses }: { url: string; job?: HttpJob; successStatuses?: number[] },
  context: z.RefinementCtx,
): void {
  if (!job) return;
  const [origin, jobOrigin] = [url, job.url ?? ""].map((text) => URL.parse(text)?.origin);
  if (origin && jobOrigin && jobOrigin !== origin) {
    const message = `must be on the destination's own origin, ${origin}`;
    context.addIssue({ code: "custom", path: ["job", "url"], message });
  }
  const sharedStatus = successStatuses?.find((status) => job.statuses.includes(status));
  if (sharedStatus) {
    const message = `cannot contain ${sharedStatus}, which starts a job`;
    context.addIssue({ code: "custom", path: ["successStatuses"], message });
  }
}
