const partPattern = /\{([^{}]*)\}/g;

/** The placeholders that every operation has, so no part may have their name. */
export const reservedPartNames = ["target", "operationId", "reviewId"];

export function listPartNames(template = ""): string[] {
  return Array.from(template.matchAll(partPattern), ([, name = ""]) => name);
}

export function findTargetPatternError(pattern: string): string | undefined {
  const names = listPartNames(pattern);
  if (names.length === 0 || /[{}*]/.test(pattern.replace(partPattern, "")))
    return 'must be text with named parts and no *, as in "{service}@{commit}"';
  if (pattern.includes("}{")) return "needs a separator between two parts";
  for (const [index, name] of names.entries()) {
    if (!/^[A-Za-z]\w*$/.test(name))
      return `has the part {${name}}; a name is letters, digits and _, and starts with a letter`;
    if (reservedPartNames.includes(name)) return `cannot name a part {${name}}, which is reserved`;
    if (names.indexOf(name) < index) return `names the part {${name}} twice`;
  }
  return undefined;
}

/**
 * Splits `target` into the parts of `pattern`; undefined if it does not match. No part is empty.
 * Each ends at the first separator after its first character, and the last takes the rest.
 */
export function parseTarget(
  pattern: string | undefined,
  target: string,
): Record<string, string> | undefined {
  if (pattern === undefined) return {};
  const [prefix = "", ...tokens] = pattern.split(partPattern);
  const suffix = tokens.at(-1) ?? "";
  if (!target.startsWith(prefix) || !target.endsWith(suffix)) return undefined;
  const parts: Record<string, string> = {};
  let offset = prefix.length;
  for (let index = 0; index < tokens.length; index += 2) {
    const [name, separator] = tokens.slice(index, index + 2) as [string, string];
    const isLast = index === tokens.length - 2;
    const end = isLast ? target.length - suffix.length : target.indexOf(separator, offset + 1);
    if (end <= offset) return undefined;
    parts[name] = target.slice(offset, end);
    offset = end + separator.length;
  }
  return parts;
}

/** Replaces `{target}` and each part in `template`. Undefined if `target` does not match `pattern`. */
export function expandTargetTemplate(
  template: string,
  pattern: string | undefined,
  target: string,
): string | undefined {
  const parts = parseTarget(pattern, target);
  return parts && template.replace(partPattern, (_, name: string) => parts[name] ?? target);
}
