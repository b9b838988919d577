import unhomoglyph from "unhomoglyph";

// Mixed-script detection, after Unicode Technical Standard 39.

const latinPattern = /\p{sc=Latin}/u;
/** Scripts whose words never run into Latin ones. Others do: Japanese, Thai, or Hebrew's prefixes. */
const spacedScriptPattern =
  /[\p{sc=Cyrillic}\p{sc=Greek}\p{sc=Armenian}\p{sc=Cherokee}\p{sc=Coptic}\p{sc=Lisu}\p{sc=Canadian_Aboriginal}\u{1d400}-\u{1d7ff}]/u;
/** Latin letters that no address ordinarily has, such as U+0261 for g. */
const phoneticOrWidePattern = /[\u0250-\u02af\u1d00-\u1d7f\uff21-\uff5a]/;
const skeletonByLetter = new Map<string, string>();

/** What `letter` can be mistaken for, by Unicode's confusables data, without its accents. */
function getSkeleton(letter: string): string {
  const skeleton =
    skeletonByLetter.get(letter) ?? unhomoglyph(letter.normalize("NFD")).replace(/\p{M}/gu, "");
  skeletonByLetter.set(letter, skeleton);
  return skeleton;
}

function imitatesLatin(letter: string): boolean {
  return !latinPattern.test(letter) && /^[\p{sc=Latin}\d]+$/u.test(getSkeleton(letter));
}

function imitatesAscii(letter: string): boolean {
  return /^[a-z\d]+$/i.test(getSkeleton(letter));
}

/** Returns the offsets in `text` of the letters that imitate another script's in their word or address. */
export function findLookAlikes(text: string): number[] {
  const offsets: number[] = [];
  for (const { 0: token, index } of text.matchAll(/[\p{L}\p{M}\p{N}@._-]+/gu)) {
    if (!/[a-z]/i.test(token) || !/[^ -~]/.test(token)) continue;
    const isAddress = /[@.][a-z]{2}|[a-z][@.]\p{L}/iu.test(token);
    for (const word of token.matchAll(/[\p{L}\p{M}\p{N}]+/gu))
      for (const offset of findInWord(word[0], isAddress))
        offsets.push(index + word.index + offset);
  }
  return offsets;
}

function findInWord(word: string, isAddress: boolean): number[] {
  const letters = [...word.matchAll(/\p{L}/gu)];
  const isLatin = (index: number): boolean => latinPattern.test(letters[index]?.[0] ?? "");
  const latin = letters.filter((_, index) => isLatin(index));
  const foreign = letters.filter(
    ([letter], index) =>
      spacedScriptPattern.test(letter) ||
      (isLatin(index - 1) && isLatin(index + 1) && imitatesLatin(letter)) ||
      (isAddress && phoneticOrWidePattern.test(letter) && imitatesAscii(letter)),
  );
  const passesForAscii = foreign.every(([letter]) => imitatesAscii(letter));
  if (latin.length === 0 && !(isAddress && passesForAscii)) return [];
  const suspects =
    foreign.length > latin.length && !passesForAscii
      ? latin
      : foreign.filter(([letter]) => imitatesLatin(letter) || imitatesAscii(letter));
  return suspects.map(({ index }) => index);
}

const namedScripts = ["Latin", "Cyrillic", "Greek", "Armenian", "Cherokee", "Hebrew", "Arabic"].map(
  (name) => ({ name, pattern: new RegExp(`\\p{sc=${name}}`, "u") }),
);

export function getScriptName(letter: string): string | undefined {
  return namedScripts.find(({ pattern }) => pattern.test(letter))?.name;
}
