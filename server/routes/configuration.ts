import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { ApplyQuery, ApplyResult } from "../../domain/api/queries.ts";
import { Configuration, UncompiledConfiguration } from "../../domain/config/configuration.ts";
import { maskConfiguration } from "../../domain/config/masking.ts";
import { findSchemaError } from "../../domain/config/payload-schema.ts";
import { formatPointer } from "../../domain/pointers.ts";
import { Problem } from "../../domain/problem.ts";
import {
  applyConfiguration,
  previewConfiguration,
  readCurrentConfiguration,
} from "../../ledger/index.ts";
import type { Api } from "../api.ts";

/** Compiles one schema in each turn of the event loop, so that other requests are served meanwhile. */
async function validatePayloadSchemas({ operations }: Configuration): Promise<void> {
  for (const [name, { schema }] of Object.entries(operations)) {
    const message = findSchemaError(schema);
    if (message)
      throw new Problem("invalid", `${formatPointer(["operations", name, "schema"])}: ${message}.`);
    await yieldToEventLoop();
  }
}

export function addConfigurationRoutes(api: Api): void {
  const { ledger } = api.services;

  api.addRoute({
    method: "GET",
    path: "/v1/configuration",
    summary: "Read the current configuration",
    isAdminOnly: true,
    allowsAuditors: true,
    reply: Configuration,
    async handle({ viewer }) {
      const configuration = await readCurrentConfiguration(ledger);
      return viewer.administrator ? configuration : maskConfiguration(configuration);
    },
  });

  api.addRoute({
    method: "PUT",
    path: "/v1/configuration",
    summary:
      "Apply a configuration, or with `dryRun` preview its differences and effects. Removing a channel that has unsent events answers 409 without `dropEvents`",
    isAdminOnly: true,
    query: ApplyQuery,
    body: UncompiledConfiguration,
    reply: ApplyResult,
    async handle({ viewer, query, body }) {
      await validatePayloadSchemas(body);
      const preview = await previewConfiguration(ledger, body);
      return query.dryRun
        ? preview
        : {
            ...preview,
            ...(await applyConfiguration(ledger, viewer.id, body, {
              dropEvents: query.dropEvents,
            })),
          };
    },
  });
}
