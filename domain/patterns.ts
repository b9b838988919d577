/** Whether `text` matches `pattern`, in which `*` matches any substring. Never backtracks. */
export function matchesPattern(pattern: string, text: string): boolean {
  const [prefix = "", ...infixes] = pattern.split("*");
  const suffix = infixes.pop();
  if (suffix === undefined) return pattern === text;
  if (!text.startsWith(prefix)) return false;
  let offset = prefix.length;
  for (const infix of infixes) {
    const matchIndex = text.indexOf(infix, offset);
    if (matchIndex < 0) return false;
    offset = matchIndex + infix.length;
  }
  return text.length - offset >= suffix.length && text.endsWith(suffix);
}

export function matchesAnyPattern(patterns: readonly string[], text: string): boolean {
  return patterns.some((pattern) => matchesPattern(pattern, text));
}
