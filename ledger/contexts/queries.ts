import type { Context } from "../../domain/api/context.ts";
import { listRequirements, type OperationDefinition } from "../../domain/config/operation.ts";
import { matchesAnyPattern } from "../../domain/patterns.ts";
import { hasPermission, type Principal } from "../../domain/principal.ts";
import { Problem } from "../../domain/problem.ts";
import { formatIsoTime } from "../../domain/values.ts";
import { readHead } from "../database/heads.ts";
import type { Ledger } from "../ledger.ts";
import { readCurrentConfiguration } from "../reviews/input-loader.ts";
import { readFacts } from "./revisions.ts";

/**
 * `reader` must be allowed to write `key`, or to propose an operation that lists it. An operator of
 * an operation that uses `key` gets a read's complete error, even if it may not see the facts.
 */
export async function readContext(
  ledger: Ledger,
  reader: Principal,
  key: string,
): Promise<Context> {
  const operations = Object.entries((await readCurrentConfiguration(ledger)).operations);
  const mayReadFacts =
    hasPermission(reader, "writesContexts", key) ||
    operations.some(
      ([name, operation]) =>
        hasPermission(reader, "proposes", name) && listsContext(operation, key, "whole"),
    );
  const isOperator =
    reader.administrator ||
    operations.some(
      ([name, operation]) =>
        hasPermission(reader, "operates", name) && listsContext(operation, key, "any"),
    );
  const head = await readHead(ledger.db, "context", key);
  const readError = isOperator ? head?.readError : undefined;
  const facts = mayReadFacts ? await readFacts(ledger.db, head) : undefined;
  if (!head || facts === undefined) {
    const cause = readError ? ` Its source cannot be read: ${readError}.` : "";
    throw new Problem("not-found", `There is no context ${key} that you may see.${cause}`);
  }
  const { revision, fields, version, isAmbiguous, readAt, unreadable } = head;
  return {
    key,
    revision,
    facts,
    fields,
    version,
    isAmbiguous,
    readAt: readAt === undefined ? undefined : formatIsoTime(readAt),
    unreadable: readError ?? unreadable,
  };
}

/** Whether a review of `operation` can show the `whole` of the facts of `key`, or `any` part. */
function listsContext(
  operation: OperationDefinition,
  key: string,
  extent: "whole" | "any",
): boolean {
  const requiredPatterns = listRequirements(operation)
    .filter(({ fields }) => extent === "any" || !fields)
    .map((requirement) => requirement.key.replaceAll("{target}", "*"));
  return matchesAnyPattern([...(operation.contexts ?? []), ...requiredPatterns], key);
}
