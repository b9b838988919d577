import { readFileSync } from "node:fs";

/** The code blocks in `language` of the Markdown file at `path`, in order. */
export const listSnippets = (path: string, language: string): string[] =>
  [...readFileSync(path, "utf8").matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))].map(
    ([, code]) => code!,
  );
