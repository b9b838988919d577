import { z } from "zod";
import { matchesPattern } from "../patterns.ts";
import { Id, Pattern } from "../values.ts";
import { DestinationDefinition } from "./destinations.ts";
import { NexusDefinition } from "./nexus.ts";
import { Notifications } from "./notifications.ts";
import { listRoutes, OperationDefinition } from "./operation.ts";
import { listExpressionIssues } from "./operation-expressions.ts";
import { listPlaceholderIssues } from "./operation-placeholders.ts";
import { findSchemaError } from "./payload-schema.ts";
import { Policy } from "./policy.ts";
import { ConfiguredPrincipals } from "./principals.ts";
import { SourceDefinition } from "./sources.ts";

/** Checks everything but the payload schemas, which are slow to compile. */
export const UncompiledConfiguration = z
  .strictObject({
    principals: ConfiguredPrincipals.optional().describe(
      "People, agents and services, by ID. At most 1,000. Everything is denied until it is granted.",
    ),
    policies: z.record(Id, Policy).describe("Who must agree, by policy name."),
    destinations: z
      .record(Id, DestinationDefinition)
      .describe("Where approved actions go, by destination name."),
    operations: z
      .record(Id, OperationDefinition)
      .describe("What may be proposed, by operation name."),
    sources: z
      .record(Pattern, SourceDefinition)
      .optional()
      .describe(
        "Where Countersign reads the facts of contexts, by key pattern. The longest pattern that matches a key is used.",
      ),
    notifications: Notifications.optional().describe("Mail, Slack messages and webhooks."),
    nexus: NexusDefinition.optional().describe(
      "Temporal Nexus endpoints, through which workflows in any namespace await reviews.",
    ),
  })
  .superRefine(({ policies, destinations, operations }, context) => {
    for (const [name, operation] of Object.entries(operations)) {
      const checkReference = (
        definitions: object,
        referencedName: string,
        section: string,
        ...relativePath: PropertyKey[]
      ): void => {
        if (Object.hasOwn(definitions, referencedName)) return;
        const message = `names ${referencedName}, which is not among the ${section}`;
        context.addIssue({ code: "custom", path: ["operations", name, ...relativePath], message });
      };
      checkReference(destinations, operation.destination, "destinations", "destination");
      listRoutes(operation).forEach(({ use }, index) => {
        const routePath = Array.isArray(operation.policy) ? [index, "use"] : [];
        if (use) checkReference(policies, use, "policies", "policy", ...routePath);
      });
      for (const issue of listExpressionIssues({ policies, operations }, name))
        context.addIssue({ code: "custom", ...issue });
    }
    for (const issue of listPlaceholderIssues({ destinations, operations }))
      context.addIssue({ code: "custom", ...issue });
  });

export const Configuration = UncompiledConfiguration.superRefine(({ operations }, context) => {
  for (const [name, { schema }] of Object.entries(operations)) {
    const message = findSchemaError(schema);
    if (message)
      context.addIssue({ code: "custom", path: ["operations", name, "schema"], message });
  }
});
export type Configuration = z.infer<typeof Configuration>;

export const emptyConfiguration: Configuration = { policies: {}, destinations: {}, operations: {} };

/** Finds the source of a pulled context: the one with the longest pattern that matches `key`. */
export function findSource({ sources }: Configuration, key: string): SourceDefinition | undefined {
  const matchingSources = Object.entries(sources ?? {}).filter(([pattern]) =>
    matchesPattern(pattern, key),
  );
  return matchingSources.sort(([a], [b]) => b.length - a.length || (a < b ? -1 : 1))[0]?.[1];
}
