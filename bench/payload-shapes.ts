import { randomBytes, randomInt } from "node:crypto";
import type { Json } from "../domain/values.ts";

function generateTree(leafCount: number): Json {
  if (leafCount < 2) return randomInt(10);
  const leftCount = Math.floor(leafCount / 2);
  return { l: generateTree(leftCount), r: generateTree(leafCount - leftCount) };
}

/** Words of five letters, in five scripts. */
function generateWords(wordCount: number): string {
  const firstLetters = [..."аαبあक"].map((letter) => letter.codePointAt(0) as number);
  return Array.from({ length: wordCount }, (_, index) => {
    const first = firstLetters[index % firstLetters.length] as number;
    return String.fromCodePoint(...Array.from({ length: 5 }, () => first + randomInt(17)));
  }).join(" ");
}

/** Each generates a random value of about `sizeBytes` bytes of JSON. */
export const payloadShapes: Record<string, (sizeBytes: number) => Json> = {
  "Wide object": (sizeBytes) =>
    Object.fromEntries(
      Array.from({ length: sizeBytes / 16 }, () => [`k${randomBytes(4).toString("hex")}`, 100]),
    ),
  "Array of scalars": (sizeBytes) => Array.from({ length: sizeBytes / 4 }, () => randomInt(1000)),
  "Deep tree": (sizeBytes) => generateTree(Math.floor(sizeBytes / 12)),
  "One string": (sizeBytes) => randomBytes(sizeBytes * 0.75).toString("base64"),
  "Non-Latin text": (sizeBytes) => generateWords(sizeBytes / 13),
};
