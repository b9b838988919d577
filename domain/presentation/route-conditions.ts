import type { StoredRoute } from "../policy/routing-record.ts";

export function formatConditions({
  target,
  when = {},
}: Pick<StoredRoute, "target" | "when">): string[] {
  const fields = Object.entries(typeof when === "string" ? {} : when).flatMap(
    ([field, condition]) =>
      Object.entries(condition).map(([name, value]) => `${field} ${name} ${JSON.stringify(value)}`),
  );
  return [...(target ? [`target ${target}`] : []), ...(typeof when === "string" ? [when] : fields)];
}
