import type { Client, Connection } from "@temporalio/client";
import type { Logger } from "pino";
import { type AttributeName, searchAttributeTypes } from "../workflows/messages.ts";

/** Each type's number in `temporal.api.enums.v1.IndexedValueType`, and its name in Temporal's tools. */
const indexedValueTypes = {
  KEYWORD: { number: 2, name: "Keyword" },
  KEYWORD_LIST: { number: 7, name: "KeywordList" },
};
/** INVALID_ARGUMENT, PERMISSION_DENIED and UNIMPLEMENTED. Any other gRPC error may be an outage. */
const refusalCodes: unknown[] = [3, 7, 12];

const attributeNames = Object.keys(searchAttributeTypes) as AttributeName[];

/**
 * Registers the search attributes. A workflow task fails if it sets one that is unregistered or
 * has another type, so workflows leave those unset.
 */
export class SearchAttributeRegistry {
  /** Updated in place by `refresh`. */
  readonly unusableNames = new Set<AttributeName>();
  readonly #temporal: Client;
  readonly #log: Logger;
  #isComplete = false;

  constructor(temporal: Client, log: Logger) {
    this.#temporal = temporal;
    this.#log = log;
  }

  async refresh(): Promise<void> {
    if (this.#isComplete && (await this.#canQuery(attributeNames))) return;
    this.#isComplete = false;
    const hasExpectedType = await this.#readTypeMatches();
    const missingNames = await this.#listUnqueryable(
      attributeNames.filter((name) => hasExpectedType.get(name) !== false),
    );
    const failures = await this.#registerAttributes(missingNames);
    // Another worker may have registered them meanwhile.
    const causes = new Map(
      (await this.#listUnqueryable(missingNames)).map((name) => [
        name,
        failures.get(name) ?? "the registration has not taken effect yet",
      ]),
    );
    for (const [name, isExpected] of hasExpectedType)
      if (!isExpected) causes.set(name, "it is registered with another type");

    for (const name of attributeNames) this.#setUsability(name, causes.get(name));
    this.#isComplete = causes.size === 0;
  }

  #setUsability(name: AttributeName, cause: string | undefined): void {
    if (cause === undefined) return void this.unusableNames.delete(name);
    if (this.unusableNames.has(name)) return;
    this.unusableNames.add(name);
    this.#log.warn(
      { attribute: name, namespace: this.#temporal.options.namespace, cause },
      `Running without the search attribute ${name}, so filters on it find nothing. Register it as ${getIndexedType(name).name}`,
    );
  }

  /** For each attribute whose registered type Temporal discloses, whether it is the expected one. */
  async #readTypeMatches(): Promise<Map<AttributeName, boolean>> {
    const { namespace } = this.#temporal.options;
    const { operatorService, workflowService } = this.#temporal.connection as Connection;
    const listing = await operatorService.listSearchAttributes({ namespace }).catch(ignoreRefusal);
    if (listing) {
      const { customAttributes: types } = listing;
      const registeredNames = attributeNames.filter((name) => name in types);
      return new Map(
        registeredNames.map((name) => [name, types[name] === getIndexedType(name).number]),
      );
    }
    // Temporal Cloud lets no worker call the operator service. An alias's field is like `Keyword01`.
    const { config } = await workflowService.describeNamespace({ namespace });
    const aliases = Object.entries(config?.customSearchAttributeAliases ?? {});
    return new Map(
      aliases
        .filter((alias): alias is [string, AttributeName] => alias[1] in searchAttributeTypes)
        .map(([field, name]) => [name, field.replace(/\d+$/, "") === getIndexedType(name).name]),
    );
  }

  /** Returns the error of each attribute that failed. One that finds no free field stops no other. */
  async #registerAttributes(names: AttributeName[]): Promise<Map<AttributeName, string>> {
    if (names.length === 0) return new Map();
    const { operatorService } = this.#temporal.connection as Connection;
    try {
      await operatorService.addSearchAttributes({
        namespace: this.#temporal.options.namespace,
        searchAttributes: Object.fromEntries(
          names.map((name) => [name, getIndexedType(name).number]),
        ),
      });
      return new Map();
    } catch (error) {
      if (names.length === 1) return new Map(names.map((name) => [name, (error as Error).message]));
      const failures = [];
      for (const name of names) failures.push(...(await this.#registerAttributes([name])));
      return new Map(failures);
    }
  }

  async #listUnqueryable(names: AttributeName[]): Promise<AttributeName[]> {
    if (names.length === 0 || (await this.#canQuery(names))) return [];
    const results = await Promise.all(names.map((name) => this.#canQuery([name])));
    return names.filter((_, index) => !results[index]);
  }

  async #canQuery(names: AttributeName[]): Promise<boolean> {
    const { namespace } = this.#temporal.options;
    const query = names.map((name) => `${name} = "-"`).join(" AND ");
    const request = this.#temporal.workflowService.countWorkflowExecutions({ namespace, query });
    return (await request.catch(ignoreRefusal)) !== undefined;
  }
}

function getIndexedType(name: AttributeName): { number: number; name: string } {
  return indexedValueTypes[searchAttributeTypes[name]];
}

function ignoreRefusal(error: { code?: unknown }): undefined {
  if (!refusalCodes.includes(error.code)) throw error;
}
