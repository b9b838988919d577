import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

interface CompiledPattern {
  test(text: string): boolean;
  /** Ajv deduplicates patterns by this string. */
  toString(): string;
}

// ECMAScript's `\s` and `\S`. RE2's cover only ASCII.
const whitespaceRanges = String.raw`\t-\r \xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`;
const nonWhitespaceRanges = String.raw`\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`;

const escapePattern = /\\u\{([\da-f]+)\}|\\u([\da-f]{4})|\\.|\[/gis;
const atomPattern = /\[(?:\\.|[^\]\\])*\]|\\u\{\w+\}|\\u\w{4}|\\.|\./gs;
/** Lookarounds, modifiers, backreferences, surrogate escapes and empty classes. */
const untranslatablePattern = /\(\?(?!:|<[^=!])|\\[1-9k]|\\u[dD][89a-fA-F]|\[\^?\]/;

function translateClassBody(body: string): string {
  return body.replace(escapePattern, (token, bracedHex?: string, plainHex?: string) => {
    if (token === "\\s") return whitespaceRanges;
    if (token === "\\S") return nonWhitespaceRanges;
    if (token === "[") return "\\[";
    const hex = bracedHex ?? plainHex;
    return hex ? `\\x{${hex}}` : token;
  });
}

/** Rewrites the atoms of an ECMAScript pattern to which RE2 gives another meaning. */
function translatePattern(source: string): string {
  return source.replace(atomPattern, (atom) => {
    if (atom === ".") return String.raw`[^\n\r\x{2028}\x{2029}]`;
    if (atom.startsWith("[")) return `[${translateClassBody(atom.slice(1, -1))}]`;
    return /^\\[sSu]/.test(atom) ? `[${translateClassBody(atom)}]` : atom;
  });
}

/**
 * Compiles an ECMAScript pattern for RE2, which matches in linear time. One that RE2 cannot express
 * runs on V8's backtracking engine, bounded by the validation's timeout.
 */
export function compilePattern(source: string): CompiledPattern {
  let nativePattern: RegExp;
  try {
    nativePattern = new RegExp(source, "u");
  } catch {
    // Published schemas often have escapes such as `\_`, which only the legacy syntax allows.
    return new RegExp(source);
  }
  if (untranslatablePattern.test(source)) return nativePattern;
  const { RE2JS, RE2JSSyntaxException } = require("re2js") as typeof import("re2js");
  try {
    const linearPattern = RE2JS.compile(translatePattern(source));
    return { test: (text) => linearPattern.test(text), toString: () => String(nativePattern) };
  } catch (error) {
    if (error instanceof RE2JSSyntaxException) return nativePattern;
    throw error;
  }
}
