import type { Environment } from "../domain/config/environment.ts";
import type { SourceDefinition } from "../domain/config/sources.ts";
import { toCanonicalJson } from "../domain/digest.ts";
import { type Json, parseDurationMs } from "../domain/values.ts";
import { openHttpSource } from "./http/source.ts";
import { Secrets } from "./secrets.ts";
import type { Source } from "./source.ts";

/** Reads contexts' facts from their sources, keeping connections open between reads. */
export class SourceReader {
  readonly #environment: Environment;
  readonly #sources = new Map<string, { secrets: Secrets; sourcePromise: Promise<Source> }>();

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  /**
   * Throws a short error if the source is unreadable. Secrets are redacted from both the error and
   * the facts.
   */
  async read(definition: SourceDefinition, key: string): Promise<Json> {
    const cacheKey = toCanonicalJson(definition);
    const cached = this.#sources.get(cacheKey);
    const secrets = cached?.secrets ?? new Secrets(this.#environment);
    const sourcePromise = cached?.sourcePromise ?? openSource(definition, secrets);
    this.#sources.set(cacheKey, { secrets, sourcePromise });
    try {
      const source = await sourcePromise;
      const id = key.slice(key.indexOf(":") + 1);
      return secrets.redactFacts(
        await source.read({ key, id }, AbortSignal.timeout(parseDurationMs(definition.timeout))),
      );
    } catch (error) {
      throw new Error(secrets.formatError(error));
    }
  }

  async close(): Promise<void> {
    const sources = [...this.#sources.values()];
    this.#sources.clear();
    await Promise.allSettled(
      sources.map(async ({ sourcePromise }) => (await sourcePromise).close()),
    );
  }
}

async function openSource(definition: SourceDefinition, secrets: Secrets): Promise<Source> {
  if (definition.type === "http") return openHttpSource(definition, secrets);
  return (await import("./postgres/source.ts")).openPostgresSource(definition, secrets);
}
