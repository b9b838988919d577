import type { Configuration } from "./configuration.ts";
import { listPolicyNames } from "./operation.ts";
import { listExpressionWarnings } from "./operation-expressions.ts";
import { forbidsField } from "./schema-fields.ts";

/** What is probably a mistake in a valid configuration. It needs no ledger. */
export function listConfigurationWarnings(configuration: Configuration): string[] {
  return [...listExpressionWarnings(configuration), ...listEditableFieldWarnings(configuration)];
}

function listEditableFieldWarnings({ operations, policies }: Configuration): string[] {
  return Object.entries(operations).flatMap(([name, operation]) =>
    [...new Set(listPolicyNames(operation))].flatMap((policy) =>
      (policies[policy]?.editableFields ?? [])
        .filter((pointer) => forbidsField(operation.schema ?? true, pointer))
        .map(
          (pointer) =>
            `The policy ${policy} lists ${pointer} in editableFields, but the schema of the operation ${name} allows no such field.`,
        ),
    ),
  );
}
