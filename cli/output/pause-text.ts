import type { Pause } from "../../domain/api/pause.ts";
import { commandName, quoteText } from "./terminal.ts";

export function formatPause({ operation, cause, principal, reason = "", pausedAt }: Pause): string {
  const subject = `${operation === "*" ? "Every operation" : operation} is paused since ${pausedAt}`;
  return cause === "restore"
    ? `${subject}, because the ledger was restored. Run ${commandName} after-restore.`
    : `${subject}, by ${principal}: ${quoteText(reason)}`;
}
