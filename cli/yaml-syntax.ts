import { type Document, visit, type YAMLError } from "yaml";

interface SyntaxIssue {
  offset: number;
  message: string;
}

/** Characters that look like a space, or like nothing, and that YAML reads as text. */
const lookalike = String.raw`[[\p{Zs}\u200B\u2060\uFEFF]--[ ]]`;
const lookalikePattern = new RegExp(lookalike, "v");
/** Matches one in a plain scalar where it takes the role of indentation or of a separator. */
const separatorPattern = new RegExp(
  String.raw`${lookalike}(?:(?<=^ *(?:-|\S+:)?.)|(?= *$|#))`,
  "mv",
);
const fencePattern = /^(```|~~~)/m;

/**
 * Returns the first syntax error; the rest mostly follow from it. A fence or a look-alike space
 * takes precedence, because the parser reports its effect on another line, or nothing at all.
 */
export function findSyntaxError(document: Document, text: string): SyntaxIssue | undefined {
  const [error] = [...document.errors, ...document.warnings];
  const fenceOffset = error ? text.search(fencePattern) : -1;
  if (fenceOffset >= 0)
    return {
      offset: fenceOffset,
      message: "this line is a Markdown code fence; keep only the YAML between the fences",
    };
  const separatorIssue = findLookalikeSeparator(document, text);
  if (separatorIssue || !error) return separatorIssue;
  const [offset] = error.pos;
  const lineOffset = text.slice(0, offset).lastIndexOf("\n") + 1;
  const [line = ""] = text.slice(lineOffset).split("\n", 1);
  return { offset, message: describeError(error, line) };
}

function findLookalikeSeparator(document: Document, text: string): SyntaxIssue | undefined {
  if (!lookalikePattern.test(text)) return undefined;
  let issue: SyntaxIssue | undefined;
  visit(document, {
    Scalar(_, { type, range }) {
      if (type !== "PLAIN" || !range) return undefined;
      const match = separatorPattern.exec(text.slice(range[0], range[1]));
      if (!match) return undefined;
      issue = { offset: range[0] + match.index, message: describeLookalike(match[0]) };
      return visit.BREAK;
    },
  });
  return issue;
}

function describeLookalike(character: string): string {
  const codePoint = character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  const name = character === "\u00A0" ? "a no-break space" : "a non-ASCII space";
  return `this line holds ${name} (U+${codePoint}); replace it with a plain space, or quote the text that contains it`;
}

function describeError({ code, message }: YAMLError, line: string): string {
  if (code === "MULTIPLE_DOCS")
    return "a second YAML document starts here; the file must contain only one";
  if (code === "TAB_AS_INDENT") return "this line is indented with a tab; YAML needs spaces";
  if (code === "NON_STRING_KEY") return "a key must be plain text; quote text that holds braces";
  const unquoted = line.replace(/"[^"]*"|'[^']*'/g, "");
  const [character] = lookalikePattern.exec(unquoted) ?? [];
  if (character) return describeLookalike(character);
  return /[^\s[{,]\{\w+\}/.test(unquoted)
    ? `${message}; inside { } or [ ], quote a value that holds braces, as in { url: "\${NAME}" }`
    : message;
}
