import type { Pause } from "../api/pause.ts";

/** The pause that stops `operation`. That of a restore comes first, since a resume does not end it. */
export function findPause(pauses: Pause[], operation: string): Pause | undefined {
  return (
    pauses.find(({ cause }) => cause === "restore") ??
    pauses.find((pause) => pause.operation === "*" || pause.operation === operation)
  );
}
