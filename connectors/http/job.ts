import { listPlaceholders, placeholderPattern } from "../../domain/config/connections.ts";
import {
  findWholeUrlPointer,
  type HttpJob,
  isPointerPlaceholder,
  type JobMatch,
} from "../../domain/config/job.ts";
import { resolvePointer } from "../../domain/pointers.ts";
import type { JobError } from "../../domain/review/reason.ts";
import type { Json, PollResult, SendResult } from "../destination.ts";
import { buildAcceptedResult, buildJobError } from "../job-reference.ts";
import type { Secrets } from "../secrets.ts";
import { fillUrl, type TemplateValues } from "../templates.ts";
import type { ParsedResponse } from "./parsed-response.ts";
import { parseRetryAfterMs } from "./retry-after.ts";

/** A response does not lead to a job that may be polled. */
class JobReferenceError extends Error {
  readonly code: JobError;

  constructor(code: JobError, message: string) {
    super(message);
    this.code = code;
  }
}

/**
 * Reads the responses of a destination with `job`. A job's reference is either its path and query,
 * or a JSON object with the values of the pointers in `job.url`. Neither can name another origin.
 */
export class HttpJobReader {
  readonly #job: HttpJob;
  readonly #secrets: Secrets;
  readonly #wholeUrlPointer: string | undefined;
  readonly #pointers: string[];
  /** Its pointers are percent-encoded, so that their slashes do not separate URL segments. */
  readonly #template: string | undefined;

  constructor(job: HttpJob, secrets: Secrets) {
    const { url = "" } = job;
    this.#job = job;
    this.#secrets = secrets;
    this.#wholeUrlPointer = findWholeUrlPointer(url);
    this.#pointers = listPlaceholders(url).filter(isPointerPlaceholder);
    if (url && !this.#wholeUrlPointer) {
      const encoded = url.replace(placeholderPattern, (_, name) => `{${encodeURIComponent(name)}}`);
      this.#template = secrets.resolveText(encoded, encodeURIComponent);
    }
  }

  /** Whether the response to a send has one of `job.statuses`, or is a success that shows a running job. */
  isJobStart(response: ParsedResponse, successStatuses: readonly number[]): boolean {
    return (
      this.#job.statuses.includes(response.status) ||
      (successStatuses.includes(response.status) && this.findResult(response) === "running")
    );
  }

  readSendResponse(response: ParsedResponse, sendUrl: URL, values: TemplateValues): SendResult {
    const { evidence } = response;
    try {
      const reference = this.#readReference(response, sendUrl);
      // Fails now, and not at each poll, if the values make no URL.
      this.buildUrl(reference, sendUrl, values);
      return buildAcceptedResult(reference, evidence, this.#secrets);
    } catch (error) {
      const code = error instanceof JobReferenceError ? error.code : "missing-url";
      return buildJobError(code, { ...evidence, reason: this.#secrets.formatError(error) });
    }
  }

  buildUrl(reference: string, sendUrl: URL, values: TemplateValues): URL {
    if (reference.startsWith("/")) return new URL(sendUrl.origin + reference);
    if (!this.#template) throw new Error("the job was accepted under a job.url that is now unset");
    return fillUrl(this.#template, { ...JSON.parse(reference), ...values });
  }

  readPollResponse(response: ParsedResponse): PollResult {
    const { status, headers, json, evidence } = response;
    if (status === 202) return { result: "running", evidence };
    if (status >= 300 && status < 400) return buildJobError("redirect", evidence);
    if (status !== 200)
      return {
        ...buildJobError("http-status", evidence),
        retryAfterMs: parseRetryAfterMs(headers),
      };
    if (json === undefined) {
      const { code, message } = createBodyError(response);
      return buildJobError(code, { ...evidence, reason: message });
    }
    const result = this.findResult(response);
    if (result) return { result, evidence };
    const reason = `the response has no value at ${this.#listStatusPointers().join(" or ")}`;
    return buildJobError("malformed", { ...evidence, reason });
  }

  /** The state of the job that the body of `response` shows, if it shows one. */
  findResult(response: ParsedResponse): "applied" | "incomplete" | "running" | undefined {
    const { json } = response;
    const { success, failure } = this.#job;
    if (json === undefined) return undefined;
    if (failure && matchesJob(response, failure)) return "incomplete";
    if (matchesJob(response, success)) return "applied";
    const values = this.#listStatusPointers().map((pointer) => resolvePointer(json, pointer));
    return values.some(isScalar) ? "running" : undefined;
  }

  #listStatusPointers(): string[] {
    return Object.keys({ ...this.#job.success, ...this.#job.failure });
  }

  #readReference(response: ParsedResponse, sendUrl: URL): string {
    if (this.#template) {
      const entries = this.#pointers.map((pointer) => [
        encodeURIComponent(pointer),
        readText(response, pointer),
      ]);
      return JSON.stringify(Object.fromEntries(entries));
    }
    const location = this.#wholeUrlPointer
      ? readText(response, this.#wholeUrlPointer)
      : response.headers.location;
    if (!location) throw new Error("the response has no Location header, and job.url is not set");
    const { origin, pathname, search } = new URL(location, sendUrl);
    if (origin === sendUrl.origin && pathname.startsWith("/")) return pathname + search;
    throw new JobReferenceError("other-origin", "the job's URL is not on the destination's origin");
  }
}

function matchesJob({ matchesBody }: ParsedResponse, match: JobMatch): boolean {
  return Object.entries(match).every(([pointer, expected]) =>
    [expected].flat().some((value) => matchesBody({ [pointer]: value })),
  );
}

function isScalar(value: Json | undefined): boolean {
  return value !== undefined && !(value instanceof Object);
}

function readText(response: ParsedResponse, pointer: string): string {
  if (response.json === undefined) throw createBodyError(response);
  const value = resolvePointer(response.json, pointer);
  if (typeof value === "string" || typeof value === "number") return String(value);
  throw new Error(`the response has no string or number at ${pointer}`);
}

function createBodyError({ bodyError, explainMismatch }: ParsedResponse): JobReferenceError {
  const code = bodyError === "is larger than 1 MiB" ? "oversized" : "malformed";
  return new JobReferenceError(code, explainMismatch({}) ?? "");
}
