import { z } from "zod";
import { Duration, Json, Pointer, parseDurationMs } from "../values.ts";
import {
  createSqlSchema,
  databaseFields,
  hasPassword,
  isCredentialName,
  listPlaceholders,
} from "./connections.ts";
import { hasReference, Secret } from "./environment.ts";
import { HttpDestination } from "./http-destination.ts";
import { JobTiming } from "./job.ts";
import { reconcileOptionFields, sendOptionFields } from "./send-options.ts";

const CallerDestination = z.strictObject({
  type: z
    .literal("caller")
    .describe(
      "Countersign sends nothing. The proposer claims the approval, runs the action and reports the outcome.",
    ),
  lease: Duration.default("5m").describe(
    "How long a claim lasts without a heartbeat. When it runs out, the outcome is `unknown`.",
  ),
});

const parameterNames = ["target", "operationId", "reviewId", "payload"] as const;

const PostgresDestination = z.strictObject({
  type: z
    .literal("postgres")
    .describe(
      "Runs one SQL statement, in one transaction with a row for its operation ID. It deduplicates, looks up and fences.",
    ),
  ...databaseFields,
  statement: createSqlSchema([
    "insert",
    "update",
    "delete",
    "merge",
    "with",
    "select",
    "call",
  ]).describe(
    "One `insert`, `update`, `delete`, `merge`, `with`, `select` or `call`. Effects outside its transaction, such as a remote call in a trigger, are not covered.",
  ),
  parameters: z
    .array(
      z
        .string()
        .refine(
          (name) =>
            parameterNames.some((parameterName) => parameterName === name) ||
            Pointer.min(1).safeParse(name).success,
          `must be ${parameterNames.join(", ")} or a JSON Pointer into the payload, such as /amount`,
        ),
    )
    .default([])
    .describe(
      "The values of `$1`, `$2` and so on: `target`, `operationId`, `reviewId`, `payload`, or a JSON Pointer into the payload. `payload`, objects and arrays are passed as JSON text. If a pointer finds nothing, the send is `refused`.",
    ),
  allowNoRows: z
    .boolean()
    .default(false)
    .describe(
      "Whether a statement that affects or returns no row counts as applied. Otherwise it is `refused` and rolled back.",
    ),
  table: z
    .string()
    .regex(
      /^([a-z_][a-z0-9_]{0,62}\.)?[a-z_][a-z0-9_]{0,62}$/,
      "must be name or schema.name, in lower case",
    )
    .default("countersign_operations")
    .describe(
      "The table of operation IDs: `name` or `schema.name`, in lower case. It is created on first use.",
    ),
  ...sendOptionFields,
  ...reconcileOptionFields,
  deduplicatesFor: reconcileOptionFields.deduplicatesFor.default("24h"),
});
export type PostgresDestination = z.infer<typeof PostgresDestination>;

/** A single address: no display name, no list, and no character that could terminate a header. */
export const MailAddress = z.email({
  pattern: z.regexes.html5Email,
  error: "must be one address, such as ada@example.com",
});

const SenderAddress = z.string().refine((text) => {
  const address = /^[^<>,;:@\p{Cc}]*<(.*)>$/u.exec(text)?.[1] ?? text;
  return MailAddress.safeParse(address).success && listPlaceholders(text).length === 0;
}, "must be one address, such as news@example.com or Events <news@example.com>, with no placeholder");

export const SmtpDestination = z
  .strictObject({
    type: z
      .literal("smtp")
      .describe(
        "Sends the payload as a mail. SMTP has no lookup, so a person settles an `unknown` outcome.",
      ),
    host: z
      .string()
      .regex(/^[\w.-]+$|^[\da-f]*:[\da-f]*:[\da-f:.]*$/i, "must be a host name or an IP address")
      .describe("The mail server's name or IP address."),
    port: z.int().min(1).max(65535).default(587).describe("The mail server's port."),
    tls: z
      .enum(["starttls", "implicit", "none"])
      .optional()
      .describe(
        "The default is `implicit` on port 465, and otherwise `starttls`. Both verify the certificate and never fall back to clear text. `none` is for a local relay.",
      ),
    user: z
      .string()
      .min(1)
      .optional()
      .describe("The login name. Give both `user` and `password`, or neither."),
    password: Secret.optional().describe("The password of `user`."),
    from: SenderAddress.describe("The sender of every mail, as in `Events <events@example.com>`."),
    ...sendOptionFields,
  })
  .refine(({ user, password }) => !user === !password, {
    path: ["password"],
    error: "and user go together: give both or neither",
  });
export type SmtpDestination = z.infer<typeof SmtpDestination>;

/** Options are stored verbatim, so a credential among them would be written to the ledger. */
function rejectSecrets(value: Json, path: string[], context: z.RefinementCtx): void {
  if (typeof value === "object" && value !== null) {
    for (const [key, item] of Object.entries(value)) rejectSecrets(item, [...path, key], context);
  } else if (
    typeof value === "string" &&
    (isCredentialName(path.at(-1) ?? "") || hasPassword(value) || hasReference(value))
  ) {
    const message = `looks like a secret; put it under secrets, as in name: \${NAME}`;
    context.addIssue({ code: "custom", path, message });
  }
}

const ModuleDestination = z.strictObject({
  type: z
    .literal("module")
    .describe(
      "Calls your own code, for a service that needs several requests or has its own kind of token or lookup.",
    ),
  path: z
    .string()
    .regex(
      /^(\/|\\\\|[A-Za-z]:[\\/]).*\.[cm]?[jt]s$/,
      "must be the absolute path of a .ts or .js file",
    )
    .describe(
      "A TypeScript or JavaScript file, relative to the configuration, at the same location on every worker. A worker loads it once and runs it with the worker's own permissions. Approvals cover the definition, not the file's contents.",
    ),
  options: z
    .record(z.string(), Json)
    .superRefine((options, context) => rejectSecrets(options, [], context))
    .default({})
    .describe(
      "Passed to the module, and stored as written. A value that looks like a secret is refused.",
    ),
  secrets: z
    .record(z.string(), Secret)
    .default({})
    .describe("Passed to the module, with the values of the worker's environment variables."),
  job: JobTiming.optional().describe(
    "The timing of polls, for a module whose `send` returns `accepted`.",
  ),
  ...sendOptionFields,
  ...reconcileOptionFields,
});
export type ModuleDestination = z.infer<typeof ModuleDestination>;

export const DestinationDefinition = z
  .discriminatedUnion("type", [
    CallerDestination,
    HttpDestination,
    PostgresDestination,
    SmtpDestination,
    ModuleDestination,
  ])
  .refine(
    (definition) =>
      !("deduplicatesFor" in definition && definition.deduplicatesFor) ||
      parseDurationMs(definition.deduplicatesFor) > parseDurationMs(definition.timeout),
    {
      path: ["deduplicatesFor"],
      error: "must be longer than timeout, because a resend must complete within it",
    },
  );
export type DestinationDefinition = z.infer<typeof DestinationDefinition>;
export type SendingDefinition = Exclude<DestinationDefinition, { type: "caller" }>;
