import { z } from "zod";
import { Problem } from "../problem.ts";

export type Environment = Record<string, string | undefined>;

export const referencePattern = /\$\{([A-Za-z_][A-Za-z0-9_]*)\}/g;

export function hasReference(text: string): boolean {
  return text.search(referencePattern) >= 0;
}

/**
 * A credential. The ledger stores the `${NAME}` reference, and the process that needs the value
 * resolves it.
 */
export const Secret = z
  .string()
  .refine(hasReference, `is a secret, so it must come from the environment, as in \${NAME}`)
  .meta({ title: "secret" });

/** Replaces each `${NAME}` with that environment variable. */
export function resolveReferences(text: string, environment: Environment): string {
  return text.replace(referencePattern, (_, name: string) => {
    const value = environment[name];
    if (!value) throw new Problem("invalid", `The environment variable ${name} is not set.`);
    return value;
  });
}
