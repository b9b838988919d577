// biome-ignore lint/style/noRestrictedImports: It does no I/O, and only interrupts a validation.
import { type Context, createContext, Script } from "node:vm";
import type { ValidateFunction } from "ajv";
import { Problem } from "../problem.ts";
import type { Json } from "../values.ts";
import { compileSchema } from "./json-schema/compiler.ts";

/** Bounds what has no linear algorithm: lookarounds, and `anyOf` in a recursive schema. */
export const validationTimeoutMs = 700;
const maxCachedValidators = 1000;
/** Without these keywords, the work is at most the schema's length times the payload's. */
const unboundedKeywordPattern = /"(\$\w*[rR]ef|pattern|patternProperties)":/;
/** Below this product of lengths, validation is faster than starting the timeout's thread. */
const maxUntimedWork = 10_000_000;

const validatorCache = new Map<string, ValidateFunction>();
const callbackScript = new Script("callback()");
let callbackContext: Context | undefined;

function getValidator(schemaText: string): ValidateFunction {
  return validatorCache.getOrInsertComputed(schemaText, () => {
    const [oldestKey = ""] = validatorCache.keys();
    if (validatorCache.size >= maxCachedValidators) validatorCache.delete(oldestKey);
    return compileSchema(JSON.parse(schemaText));
  });
}

/** Compiles `schema`, and returns why it is unusable, if it is. */
export function findSchemaError(schema: Json | undefined): string | undefined {
  try {
    if (schema !== undefined) getValidator(JSON.stringify(schema));
    return undefined;
  } catch (error) {
    return `is not a usable JSON Schema: ${(error as Error).message}`;
  }
}

/** Returns undefined if `callback` was interrupted. Only `node:vm` can interrupt synchronous code. */
function runWithTimeout<T>(callback: () => T, timeoutMs: number): T | undefined {
  callbackContext ??= createContext();
  callbackContext.callback = callback;
  try {
    return callbackScript.runInContext(callbackContext, { timeout: timeoutMs });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
    throw error;
  } finally {
    callbackContext.callback = undefined;
  }
}

export function validatePayload(schema: Json, payload: Json): void {
  const schemaText = JSON.stringify(schema);
  const needsTimeout =
    unboundedKeywordPattern.test(schemaText) ||
    schemaText.length * JSON.stringify(payload).length > maxUntimedWork;
  // The timeout is in elapsed time. A process that was starved of CPU retries with a longer one, so
  // that load does not make a valid payload invalid.
  for (let timeoutMs = validationTimeoutMs; ; timeoutMs *= 2) {
    const validate = getValidator(schemaText);
    const usageBefore = process.threadCpuUsage();
    const isValid = needsTimeout
      ? runWithTimeout(() => validate(payload), timeoutMs)
      : validate(payload);
    if (isValid) return;
    if (isValid === false) {
      const { instancePath, message, params } = validate.errors?.[0] ?? {};
      const propertySuffix = params?.additionalProperty ? ` (${params.additionalProperty})` : "";
      throw new Problem("invalid", `/payload${instancePath}: ${message}${propertySuffix}.`);
    }
    // The interruption may have left a pattern's lazily built automaton inconsistent.
    validatorCache.delete(schemaText);
    const { user, system } = process.threadCpuUsage(usageBefore);
    if ((user + system) / 1000 >= validationTimeoutMs / 2) {
      const cause = `validation against the operation's schema exceeds the limit of ${validationTimeoutMs} ms`;
      throw new Problem("invalid", `/payload: ${cause}.`);
    }
  }
}
