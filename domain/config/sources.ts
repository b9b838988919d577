import { z } from "zod";
import { Duration, Pointer, parseDurationMs } from "../values.ts";
import {
  checkAuthorizationHeader,
  createHeadersSchema,
  createSqlSchema,
  createUrlTemplateSchema,
  databaseFields,
  listPlaceholders,
  OAuthClient,
} from "./connections.ts";

const readOptionFields = {
  every: Duration.default("1m").describe(
    "The interval between reads while a review depends on the context. It is also read when a round opens, and before each claim or send.",
  ),
  timeout: Duration.refine((timeout) => parseDurationMs(timeout) <= 20_000, "must be at most 20s")
    .default("5s")
    .describe("The time limit of one read. At most `20s`."),
};

const HttpSource = z
  .strictObject({
    type: z
      .literal("http")
      .describe(
        "Reads JSON with a GET. A status outside 2xx, a 202 or 206, a duplicate key or more than 1 MiB makes the source unreadable. Redirects are not followed.",
      ),
    url: createUrlTemplateSchema(["key", "id"])
      .refine(
        (url) => listPlaceholders(url).length > 0,
        "must contain {key} or {id}, to identify the context",
      )
      .describe(
        "It must contain `{key}`, the whole context key, or `{id}`, the text after its first colon (the whole key if it has none).",
      ),
    headers: createHeadersSchema(["key", "id"])
      .optional()
      .describe("Sent with every read. A value may contain `{key}` and `{id}`."),
    oauth: OAuthClient.optional(),
    pointer: Pointer.optional().describe(
      "The location of the facts in the response; by default the whole body.",
    ),
    ...readOptionFields,
  })
  .superRefine(checkAuthorizationHeader);
export type HttpSource = z.infer<typeof HttpSource>;

const PostgresSource = z.strictObject({
  type: z
    .literal("postgres")
    .describe(
      "Reads one row, whose columns are the facts. No row, several rows or two columns of one name make the source unreadable.",
    ),
  ...databaseFields,
  query: createSqlSchema(["select", "with"]).describe(
    "One `select` or `with`, which runs read-only.",
  ),
  parameters: z
    .array(z.enum(["key", "id"]))
    .default(["id"])
    .describe(
      "The values of `$1` and `$2`: the whole context `key`, or its `id`, the text after its first colon.",
    ),
  ...readOptionFields,
});
export type PostgresSource = z.infer<typeof PostgresSource>;

/** An external system from which Countersign pulls a context's facts. */
export const SourceDefinition = z.discriminatedUnion("type", [HttpSource, PostgresSource]);
export type SourceDefinition = z.infer<typeof SourceDefinition>;
