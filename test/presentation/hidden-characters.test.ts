import * as fc from "fast-check";
import { expect, test } from "vitest";
import {
  escapeHiddenCharacters,
  escapeSegments,
  splitHiddenCharacters,
} from "../../domain/presentation/hidden-characters.ts";

const markText = (text: string) => escapeSegments(splitHiddenCharacters(text, { marksGaps: true }));

test.each([
  ["emoji sequences", "👩‍👩‍👧 ❤️ 1️⃣ 🏳️‍🌈 👍🏽 ✔︎ 🏴󠁧󠁢󠁳󠁣󠁴󠁿"],
  ["Persian spelling", "می\u200cخواهم 2 یا 3"],
  ["Hindi and Sinhala joiners", "क्\u200dष ශ්\u200dරී"],
  ["Thai word breaks", "สวัสดี\u200bครับ"],
  ["no-break and ideographic spaces", "1\u202f299,00\u00a0€ 田中\u3000太郎"],
  ["CRLF", "Dear Ann,\r\n\r\nThanks.\r\n"],
  ["names in other scripts", "Иван Петров, Σωκράτης, דוד 10 - 20, Søren Işık"],
  ["addresses in other scripts", "иван@example.com ivan@почта.рф"],
  ["scripts that run together", "Tシャツ 新しいiPhoneケース ซื้อiPhoneใหม่ וGoogle IT-компания"],
  ["units", "5 μs, 10 kΩ, ΔT"],
  ["decomposed accents", "Vie\u0323\u0302t"],
  ["indentation", "a\n\t\t\tb\n        c"],
])("%s are not marked", (_, text) => {
  expect(markText(text)).toBe(text);
});

test.each([
  ["pay@ex\u0430mple.com", "pay@ex⟦Cyrillic \u0430 U+0430⟧mple.com"],
  ["G\u03bfogle", "G⟦Greek \u03bf U+03BF⟧ogle"],
  ["\u0440\u0430.com", "⟦Cyrillic \u0440 U+0440⟧⟦Cyrillic \u0430 U+0430⟧.com"],
  ["\u0261it.io", "⟦Latin \u0261 U+0261⟧it.io"],
  ["Mосква", "⟦Latin M U+004D⟧осква"],
  ["\u05f310 - 9000", "⟦U+05F3⟧10 - 9000"],
  ["a\u202eb\u200bc\u200dd\re", "a⟦U+202E⟧b⟦U+200B⟧c⟦U+200D⟧d⟦U+000D⟧e"],
  ["😀\u{e0041}\ufe01", "😀⟦U+E0041⟧⟦U+FE01⟧"],
  ["می\u200c\u200cخ", "می\u200c⟦U+200C⟧خ"],
  [`e${"\u0301".repeat(6)}`, `e${"\u0301".repeat(4)}⟦U+0301⟧⟦U+0301⟧`],
  [`a${"\t".repeat(200)}b`, "a⟦200 tabs⟧b"],
  [`a${"\u00a0".repeat(200)}b`, "a⟦200 spaces⟧b"],
  [`a${"\r\n".repeat(10)}b`, "a\r\n⟦9 blank lines⟧\nb"],
])("%j is marked", (text, expected) => {
  expect(markText(text)).toBe(expected);
});

test("segments concatenate to the text, and no control but CRLF, LF and tab is left unescaped", async () => {
  const unit = fc.constantFrom(
    ..."a1 \t\n\r\u001b\u009b\u202e\u200d\u0430\u05f3\u0301ش😀",
    "\n\n\n",
    "\t".repeat(20),
  );
  await fc.assert(
    fc.property(fc.string({ unit, maxLength: 30, size: "max" }), (text) => {
      const segments = splitHiddenCharacters(text, { marksGaps: true });
      expect(segments.map((segment) => segment.text).join("")).toBe(text);
      expect(escapeHiddenCharacters(text).replace(/\r\n|[\n\t]/g, "")).not.toMatch(
        /[\p{Cc}\u202e]/u,
      );
    }),
    { seed: 17, numRuns: 300 },
  );
});
