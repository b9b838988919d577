import { addAbortListener } from "node:events";
import type { CallToolResult, Tool } from "@modelcontextprotocol/client";
import { isSafeNumber } from "lossless-json";
import { z } from "zod";
import { IncompleteError } from "../../client/gate/call.ts";
import { runGatedCall } from "../../client/gate/gate.ts";
import { findToolCallBlocker } from "../../client/gate/guard.ts";
import {
  type Countersign,
  type GateResult,
  type Json,
  NothingHappened,
} from "../../client/index.ts";
import { quoteLongNumbers } from "../../domain/api/long-numbers.ts";
import { validateInput } from "../../domain/api/validation.ts";
import { scopeLabel } from "../../domain/calls/repeat.ts";
import { hashJson } from "../../domain/digest.ts";
import { matchesAnyPattern } from "../../domain/patterns.ts";
import { stringifyExactly } from "./exact-numbers.ts";
import type { GatewayOptions } from "./options.ts";
import { headerMismatchCode, isSdkRefusal } from "./refusals.ts";
import type { RequestParams, Upstream } from "./upstream.ts";

interface GatedCallOptions extends GatewayOptions {
  /** Aborts when the client stops waiting for this call's result. */
  signal: AbortSignal;
  onJoined(reviewId: string): void;
  /**
   * The review of each call that timed out or was cancelled, until a repeat gets its result. That
   * repeat is a retry, so it must not run again because another call has run since.
   */
  unansweredReviewIds: Map<string, string>;
}

/** MCP calls have no idempotency key, so a deliberate repeat must name the review that it follows. */
const againArgumentName = "countersign_again";

const ToolArguments = z.looseObject({ [againArgumentName]: z.string().nullish() }).default({});

/** Omits `outputSchema`, because a pending or rejected call has no output that matches it. */
export function describeGatedTool({ outputSchema: _, execution: __, ...tool }: Tool): Tool {
  const againSchema = {
    type: "string",
    description: "Leave this out, unless a result told you the review ID to give here.",
  };
  return {
    ...tool,
    description:
      `${tool.description ?? ""}\n\nPeople review each call of this tool before it runs.`.trim(),
    inputSchema: {
      ...tool.inputSchema,
      properties: { ...tool.inputSchema.properties, [againArgumentName]: againSchema },
    },
  };
}

export async function callGatedTool(
  countersign: Countersign,
  upstream: Upstream,
  params: RequestParams,
  options: GatedCallOptions,
): Promise<CallToolResult> {
  const { operation, timeout, record, signal, unansweredReviewIds } = options;
  const name = String(params.name);
  // Two servers may offer the same tool, and an approval for one must not serve the other.
  const target = `${options.name}/${name}`;
  try {
    const { [againArgumentName]: again, ...args } = validateInput(ToolArguments, params.arguments);
    const payload = toLosslessJson(args);
    const callKey = hashJson([name, payload, again ?? null]);
    let serverResult: CallToolResult | undefined;
    const result = await runGatedCall(countersign, {
      request: {
        operation,
        target,
        payload,
        title: `Call ${name} on ${options.name}`,
        // Any tool of the server may undo this call.
        labels: { [scopeLabel]: options.name },
      },
      id: unansweredReviewIds.get(callKey),
      again: again ?? undefined,
      againHint: "",
      timeout,
      record,
      signal,
      onJoined({ id }) {
        addAbortListener(signal, () => unansweredReviewIds.set(callKey, id));
        options.onJoined(id);
      },
      objection: (approved) => findToolCallBlocker(approved, () => target),
      // Forwards only the reviewed payload and `_meta` (the protocol revision and the progress token).
      async run(approved) {
        const reviewedParams = { name, arguments: approved.payload, _meta: params._meta };
        serverResult = await callTool(upstream, reviewedParams, options);
        return toRecordedResult(serverResult);
      },
    });
    if (result.status !== "pending" && !signal.aborted) unansweredReviewIds.delete(callKey);
    return serverResult && !result.edited ? serverResult : toToolResult(result);
  } catch (error) {
    return createToolError(`This call ran nothing. ${(error as Error).message}`);
  }
}

/** A payload holds doubles, so a number that a double would round is refused. */
function toLosslessJson(args: object): Json {
  return JSON.parse(stringifyExactly(args), (key, value, context?: { source?: string }) => {
    if (typeof value !== "number" || isSafeNumber(context?.source ?? "")) return value;
    throw new Error(
      `The number at key "${key}" is too large or too precise to review without rounding. Send it as a string.`,
    );
  });
}

async function callTool(
  upstream: Upstream,
  params: RequestParams,
  { harmless }: GatedCallOptions,
): Promise<CallToolResult> {
  const response = await upstream.sendRequest("tools/call", params);
  const name = String(params.name);
  const createError = (text: string, ErrorClass: new (message: string) => Error): Error =>
    matchesAnyPattern(harmless, text) || isSdkRefusal(text, name, upstream.inputSchemas.get(name))
      ? new NothingHappened(text)
      : new ErrorClass(text);
  if ("error" in response) {
    const { code, message } = response.error;
    throw createError(message, code === headerMismatchCode ? NothingHappened : Error);
  }
  const { resultType = "complete", ...rest } = response.result;
  if (resultType !== "complete")
    throw new Error(
      `The tool returned resultType ${resultType}; the gateway supports only "complete".`,
    );
  const result = { content: [], ...rest } as CallToolResult;
  if (!result.isError) return result;
  throw createError(
    result.content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n"),
    IncompleteError,
  );
}

function toToolResult(result: GateResult<CallToolResult>): CallToolResult {
  const { status, message, review } = result;
  const hint =
    status === "pending"
      ? "\nShow the user that link. Repeat the same call later: it joins this review, and runs once if approved."
      : ["succeeded", "unknown", "refused"].includes(status)
        ? ""
        : `\nOnly if a new review of the same call is intended, add "${againArgumentName}": "${review.id}" to its arguments.`;
  if (status !== "succeeded" && status !== "already-ran")
    return { ...createToolError(message + hint), isError: status !== "answered" };

  // Some clients show the model only the structured content, and it would miss the message.
  const content = listContentBlocks((result.value ?? {}) as Partial<CallToolResult>);
  return { content: [{ type: "text", text: message + hint }, ...content] };
}

/** A result's content, with its structured content as JSON text unless a block already holds that. */
function listContentBlocks({
  content = [],
  structuredContent,
}: Partial<CallToolResult>): CallToolResult["content"] {
  if (structuredContent === undefined) return content;
  const text = stringifyExactly(structuredContent);
  const stripSpaces = (json: string): string => json.replace(/\s/g, "");
  const strippedText = stripSpaces(text);
  return content.some((block) => block.type === "text" && stripSpaces(block.text) === strippedText)
    ? content
    : [...content, { type: "text", text }];
}

/** The record holds doubles, so a result with a longer number is recorded with its JSON as text. */
function toRecordedResult(result: CallToolResult): CallToolResult {
  const json = stringifyExactly(result);
  if (quoteLongNumbers(json) === json) return JSON.parse(json);
  return JSON.parse(quoteLongNumbers(stringifyExactly({ content: listContentBlocks(result) })));
}

export function createToolError(text: string): CallToolResult {
  return { content: [{ type: "text", text }], isError: true };
}
