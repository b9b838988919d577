import { Webhook } from "standardwebhooks";
import { encodeFormBody, formContentType } from "../../domain/config/form-body.ts";
import {
  defaultSuccessStatuses,
  type HttpDestination,
} from "../../domain/config/http-destination.ts";
import { toCanonicalJson } from "../../domain/digest.ts";
import { Problem } from "../../domain/problem.ts";
import type { Destination, Observation, Operation, SendResult } from "../destination.ts";
import type { Secrets } from "../secrets.ts";
import { fillUrl, InvalidTemplateValueError, type TemplateValues } from "../templates.ts";
import { NotSentError } from "./client.ts";
import { HttpJobReader } from "./job.ts";
import { type ParsedResponse, parseResponse } from "./parsed-response.ts";
import { parseRetryAfterMs } from "./retry-after.ts";
import { ServiceClient } from "./service-client.ts";

const overloadStatuses = [429, 503];
/** Conflict and Locked concern one resource, not the service. */
const resourceStatuses = [409, 423];

function getTemplateValues({
  operationId,
  reviewId,
  action,
  targetParts,
}: Operation): TemplateValues {
  return { ...targetParts, operationId, reviewId, target: action.target };
}

export function buildSignatureHeaders(
  webhook: Webhook,
  id: string,
  body = "",
): Record<string, string> {
  const now = new Date();
  return {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": webhook.sign(id, now, body),
  };
}

export function openHttpDestination(definition: HttpDestination, secrets: Secrets): Destination {
  const { lookup, fence, signingSecret, successStatuses = defaultSuccessStatuses } = definition;
  const isForm = definition.bodyFormat === "form";
  const encodeBody = isForm ? encodeFormBody : toCanonicalJson;
  const webhook = signingSecret ? new Webhook(secrets.resolveText(signingSecret)) : undefined;
  const client = new ServiceClient(definition, secrets);

  /** Resolves `url` up front, so that a missing environment variable fails before any send. */
  function createUrlBuilder(url: string): (operation: Operation) => URL {
    const template = secrets.resolveText(url, encodeURIComponent);
    return (operation) => fillUrl(template, getTemplateValues(operation));
  }

  async function sendRequest(
    purpose: "send" | "poll" | "lookup" | "fence",
    { url, method = "GET" }: { url: URL; method?: string },
    operation: Operation,
    signal: AbortSignal,
  ): Promise<ParsedResponse> {
    const { operationId, action } = operation;
    const isSend = purpose === "send";
    const values = getTemplateValues(operation);
    const body = isSend ? encodeBody(action.payload) : undefined;
    // With the send's message ID, a receiver could deduplicate another request as a resend.
    const messageId = isSend ? operationId : `${purpose}_${operationId}`;
    const headers = {
      ...(isSend ? { "idempotency-key": operationId } : { "cache-control": "no-cache" }),
      ...(isSend && isForm && { "content-type": formContentType }),
      ...(webhook && buildSignatureHeaders(webhook, messageId, body)),
    };
    const canRepeatAfter401 = !isSend || definition.refusals.includes(401);
    const request = { method, url, headers, body, values, canRepeatAfter401 };
    return parseResponse(await client.sendRequest(request, signal), values, secrets);
  }

  function buildErrorResult<Result extends string>(
    result: Result,
    error: unknown,
  ): Observation<Result> {
    return { result, evidence: { reason: secrets.formatError(error) } };
  }

  const buildSendUrl = createUrlBuilder(definition.url);
  const jobReader = definition.job && new HttpJobReader(definition.job, secrets);
  const destination: Destination = {
    async send(operation, signal): Promise<SendResult> {
      try {
        const url = buildSendUrl(operation);
        const response = await sendRequest(
          "send",
          { url, method: definition.method },
          operation,
          signal,
        );
        const { status, headers, explainMismatch, evidence } = response;
        if (jobReader?.isJobStart(response, successStatuses))
          return jobReader.readSendResponse(response, url, getTemplateValues(operation));
        const isRetryable = definition.retryableStatuses?.includes(status);
        const retryAfterMs = parseRetryAfterMs(headers);
        if (isRetryable && resourceStatuses.includes(status) && retryAfterMs === 0)
          return { result: "unsent", evidence, isDeferred: true };
        if (isRetryable || overloadStatuses.includes(status))
          return { result: isRetryable ? "unsent" : "unknown", evidence, retryAfterMs };
        if (definition.refusals.includes(status)) return { result: "refused", evidence };
        if (!successStatuses.includes(status)) return { result: "unknown", evidence };
        if (jobReader?.findResult(response) === "incomplete")
          return { result: "incomplete", evidence };
        const reason = definition.match && explainMismatch(definition.match);
        return reason
          ? { result: "unknown", evidence: { ...evidence, reason } }
          : { result: "applied", evidence };
      } catch (error) {
        if (error instanceof InvalidTemplateValueError || error instanceof Problem)
          return buildErrorResult("refused", error);
        return buildErrorResult(error instanceof NotSentError ? "unsent" : "unknown", error);
      }
    },
    close: async () => client.close(),
  };

  if (jobReader) {
    destination.poll = async (operation, job, signal) => {
      try {
        const reference = secrets.revealSecrets(job);
        const url = jobReader.buildUrl(
          reference,
          buildSendUrl(operation),
          getTemplateValues(operation),
        );
        return jobReader.readPollResponse(await sendRequest("poll", { url }, operation, signal));
      } catch (error) {
        return buildErrorResult("unknown", error);
      }
    };
  }

  if (lookup) {
    const buildLookupUrl = createUrlBuilder(lookup.url);
    destination.lookup = async (operation, signal) => {
      try {
        const { status, matchesBody, explainMismatch, evidence } = await sendRequest(
          "lookup",
          { url: buildLookupUrl(operation) },
          operation,
          signal,
        );
        if (status === 200 && matchesBody(lookup.match)) return { result: "applied", evidence };
        // The status is not sufficient: a mistyped URL also returns 404.
        const isAbsent =
          [200, 404, 410].includes(status) && lookup.absent && matchesBody(lookup.absent);
        if (isAbsent) return { result: "absent", evidence };
        const reason = status === 200 && explainMismatch(lookup.match);
        return { result: "unknown", evidence: { ...evidence, ...(reason && { reason }) } };
      } catch (error) {
        return buildErrorResult("unknown", error);
      }
    };
  }

  if (fence) {
    const buildFenceUrl = createUrlBuilder(fence.url);
    destination.fence = async (operation, signal) => {
      try {
        const request = { url: buildFenceUrl(operation), method: fence.method };
        const { status, matchesBody, evidence } = await sendRequest(
          "fence",
          request,
          operation,
          signal,
        );
        const isFenced = defaultSuccessStatuses.includes(status) && matchesBody(fence.match);
        return { result: isFenced ? "fenced" : "unknown", evidence };
      } catch (error) {
        return buildErrorResult("unknown", error);
      }
    };
  }

  return destination;
}
