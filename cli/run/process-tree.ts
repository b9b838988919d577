import { execFileSync } from "node:child_process";

/** The IDs of the process `rootId` and of its descendants. Throws if `ps` cannot be run. */
export function listProcessTree(rootId: number): number[] {
  const rows = execFileSync("ps", ["-A", "-o", "pid=", "-o", "ppid="], { encoding: "utf8" })
    .split("\n")
    .map((line) => line.trim().split(/\s+/).map(Number));
  const childRows = Map.groupBy(rows, ([, parentId]) => parentId);
  const listSubtree = (id: number): number[] => [
    id,
    ...(childRows.get(id) ?? []).flatMap(([childId]) => (childId ? listSubtree(childId) : [])),
  ];
  return listSubtree(rootId);
}
