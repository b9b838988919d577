import type { Change, Difference } from "./compare-values.ts";

export function getChangeLabel({ kind }: Change): "Added" | "Removed" | "Reordered" | "Changed" {
  const labels = { added: "Added", removed: "Removed", reordered: "Reordered" } as const;
  return Object.hasOwn(labels, kind) ? labels[kind as keyof typeof labels] : "Changed";
}

export function formatLocation({ location }: Difference): string {
  return location.map(({ label }) => label).join(" › ");
}
