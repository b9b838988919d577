import type { IncomingHttpHeaders } from "node:http";
import type { Match } from "../../domain/config/http-destination.ts";
import { resolvePointer } from "../../domain/pointers.ts";
import type { Json } from "../destination.ts";
import type { Secrets } from "../secrets.ts";
import { fillTemplate, type TemplateValues } from "../templates.ts";
import { type HttpResponse, parseJsonBody } from "./response.ts";

export interface ParsedResponse {
  status: number;
  headers: IncomingHttpHeaders;
  /** The body, not redacted. Undefined unless it is complete, unambiguous JSON. */
  json: Json | undefined;
  bodyError: HttpResponse["bodyError"];
  matchesBody(match: Match): boolean;
  /** Says why the body does not satisfy `match`, or returns undefined if it does. */
  explainMismatch(match: Match): string | undefined;
  evidence: Record<string, Json>;
}

export function parseResponse(
  response: HttpResponse,
  values: TemplateValues,
  secrets: Secrets,
): ParsedResponse {
  let json: Json | undefined;
  let parseError: string | undefined;
  try {
    json = parseJsonBody(response);
  } catch (error) {
    // A body that is not JSON matches nothing, and is recorded as text.
    parseError = (error as Error).message;
  }

  function explainMismatch(match: Match): string | undefined {
    if (json === undefined) return parseError;
    for (const [pointer, template] of Object.entries(match)) {
      const expected = typeof template === "string" ? fillTemplate(template, values) : template;
      if (resolvePointer(json, pointer) !== expected)
        return `the response does not have ${JSON.stringify(expected)} at ${pointer}`;
    }
    return undefined;
  }

  const { status, headers, bodyError } = response;
  return {
    status,
    headers,
    json,
    bodyError,
    matchesBody: (match) => explainMismatch(match) === undefined,
    explainMismatch,
    evidence: {
      status,
      ...(headers.location && { location: secrets.redactEvidence(headers.location) }),
      ...(response.body.length > 0 && {
        body: secrets.redactEvidence(json ?? response.body.toString()),
      }),
      ...(bodyError && { reason: `the response ${bodyError}` }),
    },
  };
}
