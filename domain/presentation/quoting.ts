import { escapeHiddenCharacters } from "./hidden-characters.ts";

/** Escapes untrusted `text` so that it can neither terminate nor overwrite the line it is printed in. */
export function sanitizeLine(text: string): string {
  return escapeHiddenCharacters(text)
    .replaceAll("\r", "⟦U+000D⟧")
    .replaceAll("\n", "⟦U+000A⟧")
    .replace(/\t+/g, (tabs) => (tabs.length > 1 ? `⟦${tabs.length} tabs⟧` : "⟦U+0009⟧"));
}

/** Sanitizes and quotes `text`, so that its end is visible and "5" differs from 5. */
export function quoteText(text: string): string {
  return `"${sanitizeLine(text.replace(/["\\]/g, "\\$&"))}"`;
}
