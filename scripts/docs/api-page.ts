import { randomBytes } from "node:crypto";
import { pino } from "pino";
import { type ProblemCode, problemDescriptions, problemStatuses } from "../../domain/problem.ts";
import { flagDescriptions } from "../../domain/review/flags.ts";
import { openLedger } from "../../ledger/index.ts";
import { createMetrics } from "../../server/metrics.ts";
import { createServer } from "../../server/server.ts";
import { formatCode, formatSentence, formatTable, renderTemplate } from "./markdown.ts";
import { formatDefault, formatType, type JsonSchema, listKeyRows } from "./schema-rows.ts";

interface OpenApiOperation {
  summary: string;
  description?: string;
  parameters: { name: string; in: string; schema: JsonSchema }[];
  requestBody?: { content: { "application/json": { schema: JsonSchema } } };
}

interface ApiRequest {
  /** The method and the path. */
  name: string;
  description: string;
  query: JsonSchema;
  body?: JsonSchema;
}

/** The headings of the requests, each with a pattern of its paths. The first match applies. */
const sections: [heading: string, pathPattern: RegExp][] = [
  ["Reviews", /\/v1\/(reviews|calls|queue|events)/],
  ["Contexts", /\/v1\/contexts/],
  ["Records and history", /\/v1\/(record|history)/],
  ["Principals and delegations", /\/v1\/(me|principals|delegations)/],
  ["Operation and configuration", /./],
];

export async function renderApiPage(): Promise<string> {
  const requests = await listRequests();
  const requestsByHeading = Map.groupBy(
    requests,
    ({ name }) => sections.find(([, pattern]) => pattern.test(name))?.[0],
  );
  const formatRequests = (heading: string): string =>
    formatTable(
      ["Request", "Takes", "Description"],
      (requestsByHeading.get(heading) ?? []).map((request) => [
        formatCode(request.name),
        formatInputs(request),
        request.description,
      ]),
    );
  return renderTemplate("api.md", {
    requests: () =>
      sections.map(([heading]) => `### ${heading}\n\n${formatRequests(heading)}`).join("\n\n"),
    fields: (name) => {
      const request = requests.find((candidate) => candidate.name === name);
      if (!request) throw new Error(`The API has no request ${name}.`);
      return formatFieldTable(request.body ?? request.query);
    },
    flags: () =>
      formatTable(
        ["Flag", "Meaning"],
        Object.entries(flagDescriptions).map(([flag, text]) => [formatCode(flag), text]),
      ),
    errors: () =>
      formatTable(
        ["Status", "`code`", "Meaning"],
        Object.entries(problemStatuses).map(([code, status]) => [
          String(status),
          formatCode(code),
          problemDescriptions[code as ProblemCode],
        ]),
      ),
  });
}

/** Reads /openapi.json from a server that does not listen, and connects to nothing. */
async function listRequests(): Promise<ApiRequest[]> {
  const ledger = await openLedger("sqlite::memory:");
  const server = await createServer({
    ledger,
    temporal: Promise.withResolvers<never>().promise,
    log: pino({ level: "silent" }),
    // Some routes exist only with OpenID Connect.
    environment: {
      COUNTERSIGN_OIDC_ISSUER: "https://id.example",
      COUNTERSIGN_OIDC_CLIENT_ID: "docs",
    },
    publicUrl: "https://approvals.example",
    metrics: createMetrics(ledger),
    recordKey: randomBytes(32).toString("base64"),
  });
  const response = await server.inject("/openapi.json");
  await server.close();
  await ledger.close();
  const { paths } = response.json<{ paths: Record<string, Record<string, OpenApiOperation>> }>();
  return Object.keys(paths)
    .toSorted()
    .flatMap((path) =>
      Object.entries(paths[path] ?? {}).map(([method, operation]): ApiRequest => {
        const parameters = operation.parameters.filter((parameter) => parameter.in === "query");
        return {
          name: `${method.toUpperCase()} ${path}`,
          description: `${formatSentence(operation.summary)} ${operation.description ?? ""}`.trim(),
          query: {
            properties: Object.fromEntries(parameters.map(({ name, schema }) => [name, schema])),
          },
          body: operation.requestBody?.content["application/json"].schema,
        };
      }),
    );
}

function formatInputs({ query, body }: ApiRequest): string {
  const fields = Object.keys(body?.properties ?? {}).map((name) =>
    body?.required?.includes(name) ? name : `${name}?`,
  );
  const parameters = Object.keys(query.properties ?? {}).map(formatCode);
  return [
    fields.length > 0 && !body?.additionalProperties
      ? formatCode(`{${fields.join(", ")}}`)
      : body && "A JSON body",
    parameters.length > 0 && `Query: ${parameters.join(", ")}`,
  ]
    .filter(Boolean)
    .join(" ");
}

function formatFieldTable(schema: JsonSchema): string {
  const rows = listKeyRows(schema).map((row) => {
    if (!row.schema.description) throw new Error(`The field ${row.path} has no description.`);
    return [
      formatCode(row.path),
      formatType(row.schema),
      formatDefault(row),
      formatSentence(row.schema.description),
    ];
  });
  return formatTable(["Field", "Type", "Default", "Description"], rows);
}
