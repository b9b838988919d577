import { pathToFileURL } from "node:url";
import { z } from "zod";
import type { ModuleDestination } from "../../domain/config/destinations.ts";
import type { Destination, Json, Observation, Operation, SendResult } from "../destination.ts";
import { buildAcceptedResult, buildJobError } from "../job-reference.ts";
import type { Secrets } from "../secrets.ts";

const MethodResult = z.object({
  result: z.string(),
  evidence: z.unknown().optional(),
  job: z.unknown().optional(),
  retryAfterMs: z.number().min(0).optional().catch(undefined),
  isDeferred: z.boolean().optional().catch(undefined),
});

const importHint = "An import must exist, and a relative one needs its file extension.";
const loadHintsByCode: Record<string, string> = {
  ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX:
    "Node.js only strips types: replace enums, namespaces and parameter properties, or compile the module to JavaScript.",
  ERR_UNSUPPORTED_NODE_MODULES_TYPE_STRIPPING:
    "Move the TypeScript file out of node_modules, or compile it to JavaScript.",
  ERR_UNKNOWN_FILE_EXTENSION: "Use a .ts, .mts, .cts, .js, .mjs or .cjs file.",
  ERR_MODULE_NOT_FOUND: importHint,
  ERR_UNSUPPORTED_DIR_IMPORT: importHint,
};

/** Returns the remedy for an error of Node's module loader, or undefined for any other error. */
function getLoadHint({ code, name, message }: NodeJS.ErrnoException): string | undefined {
  if (code) return loadHintsByCode[code];
  // V8's syntax errors have no code.
  if (name !== "SyntaxError") return undefined;
  if (/does not provide an export|Named export/.test(message))
    return "If the name is a type, import it with `import type`.";
  if (/import statement outside a module|Unexpected token 'export'/.test(message))
    return 'Set "type": "module" in the nearest package.json, or use the extension .mts or .mjs.';
  return undefined;
}

async function importModule(path: string): Promise<{ default?: { default?: unknown } }> {
  try {
    return await import(pathToFileURL(path).href);
  } catch (cause) {
    if (!(cause instanceof Error)) throw cause;
    // The hint precedes Node's message, because a long reason is truncated.
    const parts = [`Cannot load the module ${path}.`, getLoadHint(cause), String(cause)];
    throw new Error(parts.filter(Boolean).join(" "), { cause });
  }
}

async function loadDestination(
  definition: ModuleDestination,
  secrets: Secrets,
): Promise<Destination> {
  const { path, options } = definition;
  const settings = {
    options: structuredClone(options),
    secrets: Object.fromEntries(
      Object.entries(definition.secrets).map(([name, text]) => [name, secrets.resolveText(text)]),
    ),
  };
  const defaultExport = (await importModule(path)).default;
  // A module that was compiled to CommonJS nests its default export.
  const createDestination = defaultExport?.default ?? defaultExport;
  if (typeof createDestination !== "function")
    throw new Error(`The default export of ${path} is not a function.`);
  const destination = await createDestination(settings);
  for (const name of ["send", "poll", "lookup", "fence", "close"]) {
    const method = destination?.[name];
    if (typeof method !== "function" && (method !== undefined || name === "send")) {
      throw new Error(`The destination of ${path} has no ${name} function.`);
    }
  }
  if (destination.fence && !destination.lookup) {
    throw new Error(`The destination of ${path} has a fence, which needs a lookup.`);
  }
  return destination;
}

/** Loads a user-defined destination. Its results are validated, and an exception is `unknown`. */
export async function openModuleDestination(
  definition: ModuleDestination,
  secrets: Secrets,
): Promise<Destination> {
  const userDestination = await loadDestination(definition, secrets);

  /** Passes a copy of `operation`, so that the module cannot modify the payload of a resend. */
  async function callMethod<const Result extends string>(
    results: Result[],
    operation: Operation,
    invoke: (operation: Operation) => Promise<unknown> | undefined,
  ): Promise<Observation<Result | "unknown">> {
    try {
      const parsed = MethodResult.safeParse(await invoke(structuredClone(operation)));
      const allowedResults = [...results, "unknown" as const];
      const result = allowedResults.find((allowed) => allowed === parsed.data?.result);
      if (!parsed.success || !result)
        throw new Error(
          `the module must return { result } with one of ${allowedResults.join(", ")}`,
        );
      const { evidence, job, retryAfterMs, isDeferred } = parsed.data;
      return {
        result,
        ...(evidence !== undefined && { evidence: sanitizeEvidence(evidence) }),
        ...(result === "accepted" && typeof job === "string" && { job }),
        ...(retryAfterMs !== undefined && { retryAfterMs }),
        ...(isDeferred && { isDeferred }),
      };
    } catch (error) {
      return { result: "unknown", evidence: { reason: secrets.formatError(error) } };
    }
  }

  function sanitizeEvidence(evidence: unknown): Json {
    try {
      return secrets.redactEvidence(JSON.parse(JSON.stringify(evidence)));
    } catch (error) {
      return { reason: `the module's evidence is not JSON: ${secrets.formatError(error)}` };
    }
  }

  return {
    async send(operation, signal): Promise<SendResult> {
      const { result, job, ...details } = await callMethod(
        ["applied", "incomplete", "accepted", "unsent", "refused"],
        operation,
        (copy) => userDestination.send(copy, signal),
      );
      if (result !== "accepted") return { result, ...details };
      if (job?.isWellFormed() && userDestination.poll)
        return buildAcceptedResult(job, details.evidence, secrets);
      const reason = "the result accepted needs job, a string, and a poll function in the module";
      return buildJobError("malformed", { reason });
    },
    ...(userDestination.poll && {
      poll: (operation, job, signal) =>
        callMethod(["applied", "incomplete", "running"], operation, (copy) =>
          userDestination.poll?.(copy, secrets.revealSecrets(job), signal),
        ),
    }),
    ...(userDestination.lookup && {
      lookup: (operation, signal) =>
        callMethod(["applied", "incomplete", "absent"], operation, (copy) =>
          userDestination.lookup?.(copy, signal),
        ),
    }),
    ...(userDestination.fence && {
      fence: (operation, signal) =>
        callMethod(["fenced"], operation, (copy) => userDestination.fence?.(copy, signal)),
    }),
    close: async () => userDestination.close?.(),
  };
}
