// Both databases index and match these terms verbatim, so they return the same results.

/** Scripts that do not separate words, or attach particles to them. Each character is a token. */
const unspacedScripts = ["Hani", "Hira", "Kana", "Hang", "Thai", "Laoo", "Khmr", "Mymr"]
  .map((script) => `\\p{sc=${script}}`)
  .join("");
const unspacedCharacter = `[${unspacedScripts}ー]`;
const tokenPattern = new RegExp(
  `(${unspacedCharacter})|[[\\p{L}\\p{N}\\p{M}]--${unspacedCharacter}]+`,
  "gv",
);

/** Letters that Unicode does not decompose into a base letter and an accent. */
const foldedLetters: Record<string, string> = {
  ø: "o",
  æ: "ae",
  œ: "oe",
  ß: "ss",
  ł: "l",
  đ: "d",
  ð: "d",
  þ: "th",
  ı: "i",
  ς: "σ",
};
const foldedLetterPattern = new RegExp(`[${Object.keys(foldedLetters).join("")}]`, "g");

const maxTokenLength = 100;
const maxSequenceLength = 3;
export const maxQueryTerms = 32;
/** Keeps the write of one document far below the timeout of a statement. */
export const maxIndexTerms = 300_000;

interface Token {
  text: string;
  kind: "word" | "number" | "character";
}

/** Adds every term under which `text` is found, until `terms` has `maxIndexTerms`. */
export function addIndexTerms(terms: Set<string>, text: string): void {
  for (const chunk of new Set(splitIntoChunks(text))) {
    const tokens = tokenizeChunk(chunk);
    for (const [index, token] of tokens.entries()) {
      if (terms.size >= maxIndexTerms) return;
      if (token.kind === "word") addWordTerms(terms, token.text);
      for (const term of listSequenceTerms(tokens, index)) terms.add(term);
    }
  }
}

/** The terms that a review must all have to match `query`. */
export function listQueryTerms(query: string): string[] {
  const terms = splitIntoChunks(query).flatMap((chunk) => {
    const tokens = tokenizeChunk(chunk);
    return tokens.map((_, index) => listSequenceTerms(tokens, index).at(-1) as string);
  });
  return [...new Set(terms)].slice(0, maxQueryTerms);
}

/** Folds case, accents and invisible characters, and splits at white space and at an ISO time's `T`. */
function splitIntoChunks(text: string): string[] {
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f\p{Default_Ignorable_Code_Point}]/gu, "")
    .replace(foldedLetterPattern, (letter) => foldedLetters[letter] as string)
    .normalize("NFC")
    .split(/\s+|(?<=-\d\d)t(?=\d\d:)/);
}

function tokenizeChunk(chunk: string): Token[] {
  // Most chunks are one ASCII word, and `tokenPattern` is several times slower.
  if (/^[a-z][a-z\d]*$/.test(chunk))
    return [{ text: chunk.slice(0, maxTokenLength), kind: "word" }];
  return Array.from(chunk.matchAll(tokenPattern), ([text, character]) => ({
    text: text.slice(0, maxTokenLength).toWellFormed(),
    kind: character ? "character" : /^\d+$/.test(text) ? "number" : "word",
  }));
}

/**
 * The n-grams that end at `tokens[end]`, shortest first. A number or a character is joined to the
 * tokens before it, which tells 2026-11-05 from 2026-05-11, and 田中 from 中田.
 */
function listSequenceTerms(tokens: Token[], end: number): string[] {
  const terms: string[] = [];
  let suffix = "";
  for (let start = end; start >= 0 && terms.length < maxSequenceLength; start -= 1) {
    const { text, kind } = tokens[start] as Token;
    const trimmedText = kind === "number" ? trimLeadingZeros(text) : text;
    terms.push(trimmedText + suffix);
    if (kind === "word") break;
    // Zeros after another number are significant: 12.05 is not 12.5.
    suffix = `_${tokens[start - 1]?.kind === "number" ? text : trimmedText}${suffix}`;
  }
  return terms;
}

/** Prefixes are stored, because a prefix query would read every posting of every word that it covers. */
function addWordTerms(terms: Set<string>, word: string): void {
  const hasDigits = /\d/.test(word);
  // A hash or a token would otherwise multiply the index for prefixes that nobody types.
  const [minLength, maxLength] = hasDigits ? [6, 10] : [3, 20];
  for (let length = minLength; length <= maxLength && length < word.length; length += 1)
    terms.add(word.slice(0, length).toWellFormed());
  // The parts of a reference such as INV004512 or 250mg.
  const parts = hasDigits ? /^(\D*)(\d+)(\D*)$/.exec(word)?.slice(1) : undefined;
  for (const part of parts ?? []) if (part.length >= 3) addIndexTerms(terms, part);
}

function trimLeadingZeros(digits: string): string {
  return digits.replace(/^0+(?=\d)/, "");
}
