import { z } from "zod";
import { Pointer } from "../values.ts";
import {
  checkAuthorizationHeader,
  createHeadersSchema,
  createUrlTemplateSchema,
  findHeader,
  listPlaceholders,
  OAuthClient,
} from "./connections.ts";
import { Secret } from "./environment.ts";
import { formContentType } from "./form-body.ts";
import { checkHttpJob, HttpJob } from "./job.ts";
import { ExpectedValue } from "./response-match.ts";
import { reconcileOptionFields, sendOptionFields } from "./send-options.ts";

const UrlTemplate = createUrlTemplateSchema();
const Method = z.enum(["POST", "PUT", "PATCH", "DELETE"]).default("POST");

/** The values that a JSON response must contain, by JSON Pointer. */
const Match = z.record(Pointer, ExpectedValue);
export type Match = z.infer<typeof Match>;

const IdentifyingMatch = Match.refine(
  (match) =>
    Object.values(match).some((value) => listPlaceholders(`${value}`).includes("operationId")),
  'must identify the operation, as in { /id: "{operationId}", /status: … }',
);

const Lookup = z
  .strictObject({
    url: UrlTemplate.describe(
      "Requested with GET. It may contain the placeholders of the destination's `url`.",
    ),
    match: IdentifyingMatch.describe(
      "The values of a 200 response that mean that the operation applied. One must contain `{operationId}`.",
    ),
    absent: IdentifyingMatch.optional().describe(
      "The values of a 200, 404 or 410 response that mean that it has not applied. One must contain `{operationId}`, because a mistyped URL also gets a 404. Without a fence this proves nothing: the send may still be on its way.",
    ),
  })
  .refine(
    ({ match, absent }) =>
      !absent ||
      Object.keys(absent).some((pointer) => pointer in match && match[pointer] !== absent[pointer]),
    {
      path: ["absent"],
      error: "must differ from match at a pointer that both name, or one response could match both",
    },
  );

const Fence = z.strictObject({
  url: UrlTemplate.refine(
    (url) => listPlaceholders(url).includes("operationId"),
    "must contain {operationId}",
  ).describe("The fence request's URL. It must contain `{operationId}`."),
  method: Method.describe("The fence request's method."),
  match: IdentifyingMatch.describe(
    "The values of a 200 or 201 response that confirm the fence. One must contain `{operationId}`.",
  ),
});

/** 4xx statuses that a server may also return during or after applying the operation. */
const inconclusiveStatuses = [408, 409, 425, 429, 499];

const RefusalStatus = z
  .int()
  .refine((status) => status >= 400 && status < 500 && !inconclusiveStatuses.includes(status), {
    error: ({ input }) =>
      `cannot be a refusal: ${input} does not prove that nothing happened. ` +
      `A refusal is a 4xx status other than ${inconclusiveStatuses.join(", ")}`,
  });

/** Excludes 202, which only acknowledges receipt, and 207, which may list failures. */
export const defaultSuccessStatuses = [200, 201, 204];

const SuccessStatus = z
  .int()
  .refine((status) => status >= 200 && status < 300, "must be a 2xx status");

const ErrorStatus = z
  .int()
  .refine((status) => status >= 400 && status < 600, "must be a 4xx or 5xx status");

function checkContentType(
  { headers, bodyFormat = "json" }: { headers?: Record<string, string>; bodyFormat?: string },
  context: z.RefinementCtx,
): void {
  const [name, value = ""] = findHeader(headers, "content-type") ?? [];
  const mediaType = value.replace(/;.*/, "").trim().toLowerCase();
  const isForm = mediaType === formContentType;
  if (!name || (isForm === (bodyFormat === "form") && !mediaType.startsWith("multipart/"))) return;
  const remedy = isForm ? "set bodyFormat: form" : "remove this header";
  const message = `contradicts the body, which is encoded as ${bodyFormat}; ${remedy}`;
  context.addIssue({ code: "custom", path: ["headers", name], message });
}

export const HttpDestination = z
  .strictObject({
    type: z
      .literal("http")
      .describe(
        "Sends an HTTP request. Its body is the payload, and its `Idempotency-Key` is the operation ID. Redirects are not followed.",
      ),
    url: UrlTemplate.describe(
      "Its path and query may contain `{target}`, `{operationId}`, `{reviewId}` and the parts of `targetPattern`; its host may not. A value is percent-encoded, so it fills one segment. An empty value, or one that makes a segment `.` or `..`, is refused.",
    ),
    method: Method.describe("The method of a send."),
    headers: createHeadersSchema()
      .optional()
      .describe(
        'Sent with every request. A value may contain the placeholders of `url`; in their values, characters outside printable ASCII, a leading or trailing space and `"%,;\\` are percent-encoded.',
      ),
    // A `.default()` would change stored fingerprints.
    bodyFormat: z.enum(["json", "form"]).optional().meta({
      description:
        "`json` is the payload's RFC 8785 form, and `form` is URL-encoded. A `Content-Type` in `headers` must agree with it.",
      default: "json",
    }),
    oauth: OAuthClient.optional(),
    signingSecret: Secret.optional().describe(
      "A Standard Webhooks secret: `whsec_` and Base64. Every request then has `webhook-id`, `webhook-timestamp` and `webhook-signature`. The ID is the operation ID, after `poll_`, `lookup_` or `fence_` for those requests.",
    ),
    match: Match.optional().describe(
      "The values that the response to a send must contain, for a service that reports errors in a 200. Otherwise the outcome is `unknown`.",
    ),
    successStatuses: z.array(SuccessStatus).min(1).optional().meta({
      description:
        "The 2xx statuses that confirm the effect. Add 202 for a queue, where acceptance is the effect. A status that no key lists is `unknown`.",
      default: defaultSuccessStatuses,
    }),
    refusals: z
      .array(RefusalStatus)
      .default([400, 401, 403, 404, 405, 413, 415, 422])
      .describe(
        "The statuses that mean that nothing happened, so the action has `failed`. Only 4xx, and never 408, 409, 425, 429 or 499.",
      ),
    job: HttpJob.optional().describe(
      "For a service that accepts an action and finishes it later. The execution stays `running` while the job is polled.",
    ),
    retryableStatuses: z
      .array(ErrorStatus)
      .optional()
      .describe(
        "The 4xx or 5xx statuses that mean that nothing happened, and that the send may be repeated. They override `refusals`. 429 and 503 are `unknown` unless they are listed, because some services return them after committing.",
      ),
    lookup: Lookup.optional().describe(
      "Asks the service whether an operation applied, to resolve an `unknown` outcome.",
    ),
    fence: Fence.optional().describe(
      "Asks the service never to apply an operation ID that it has not applied yet. It needs a `lookup` with `absent`.",
    ),
    ...sendOptionFields,
    ...reconcileOptionFields,
  })
  .superRefine(checkContentType)
  .superRefine(checkHttpJob)
  .superRefine(checkAuthorizationHeader)
  .refine(({ fence, lookup }) => !fence || lookup?.absent, {
    path: ["fence"],
    error: "needs a lookup with absent, to learn whether the operation applied before the fence",
  });
export type HttpDestination = z.infer<typeof HttpDestination>;
