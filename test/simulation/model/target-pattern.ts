import type { Action, ModelConfiguration } from "./types.ts";

const targetPatternRegExps: Record<string, RegExp> = {
  "{service}@{commit}": /^(?<service>[^@]+)@(?<commit>.+)$/,
  "{service}@v{commit}": /^(?<service>.+?)@v(?<commit>.+)$/,
};
export const targetPatterns = Object.keys(targetPatternRegExps);

/** Returns undefined if `target` does not match `pattern`. Without a pattern, it has no parts. */
export function parseTarget(pattern: string | undefined, target: string) {
  const parts = pattern ? targetPatternRegExps[pattern]!.exec(target)?.groups : {};
  return parts && { ...parts };
}

/** The text for which only one `exclusive` action may be unsettled at a time, if any. */
export function getExclusiveKey({ operations }: ModelConfiguration, { operation, target }: Action) {
  const { exclusive, targetPattern } = operations[operation] ?? {};
  if (exclusive === "{service}") return parseTarget(targetPattern, target)?.service;
  return exclusive ? target : undefined;
}
