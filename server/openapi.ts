import { z } from "zod";
import { problemStatuses } from "../domain/problem.ts";
import { getPathParameterSchema, type Route } from "./api.ts";

const ProblemReply = z
  .object({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    code: z.enum(Object.keys(problemStatuses)),
    detail: z.string(),
  })
  .meta({ id: "Problem" });

export function buildOpenApiDocument(routes: Route[]): object {
  const schemas: Record<string, unknown> = {};
  /** A schema with an ID becomes a shared component. */
  const toJsonSchema = (
    schema: z.ZodType,
    io: "input" | "output",
  ): z.core.JSONSchema.JSONSchema => {
    const wrapped = z.toJSONSchema(z.object({ schema }), { io, unrepresentable: "any" });
    const { $defs, properties } = JSON.parse(
      JSON.stringify(wrapped).replaceAll('"#/$defs/', '"#/components/schemas/'),
    );
    Object.assign(schemas, $defs);
    return properties.schema;
  };

  const paths: Record<string, Record<string, object>> = {};
  for (const { method, path, summary, isAdminOnly, allowsAuditors, body, query, reply } of routes) {
    const pathParameters = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
      name,
      in: "path",
      required: true,
      schema: toJsonSchema(getPathParameterSchema(path), "input"),
    }));
    const queryParameters = Object.entries(
      (query && toJsonSchema(query, "output").properties) ?? {},
    ).map(([name, schema]) => ({ name, in: "query", schema }));
    const replySchema = toJsonSchema(reply, "output");
    paths[path] = {
      ...paths[path],
      [method.toLowerCase()]: {
        operationId: `${method}${path}`
          .toLowerCase()
          .replace("/v1", "")
          .replace(/\W+(\w)?/g, (_, letter = "") => letter.toUpperCase()),
        summary,
        description: isAdminOnly
          ? `For administrators${allowsAuditors ? " and auditors" : ""} only.`
          : undefined,
        parameters: [...pathParameters, ...queryParameters],
        requestBody: body && {
          required: true,
          content: { "application/json": { schema: toJsonSchema(body, "input") } },
        },
        responses: {
          200: {
            description: "Success",
            content: {
              [replySchema.contentMediaType ?? "application/json"]: { schema: replySchema },
            },
          },
          default: {
            description: "Error",
            content: {
              "application/problem+json": { schema: toJsonSchema(ProblemReply, "output") },
            },
          },
        },
      },
    };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Countersign", version: "1" },
    security: [{ token: [] }],
    paths,
    components: { schemas, securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  };
}
