import { z } from "zod";
import { isCurrencyCode } from "../presentation/money.ts";
import { Pointer } from "../values.ts";

const Currency = z
  .string()
  .refine(
    (text) => isCurrencyCode(text) || (text.startsWith("/") && Pointer.safeParse(text).success),
    "must be an ISO 4217 code, such as EUR, or a JSON Pointer to one, such as /currency",
  );

export const FieldFormat = z.discriminatedUnion("type", [
  z.strictObject({
    type: z
      .literal("money")
      .describe(
        "An amount, such as `EUR 1,299.00`. It is never rounded, and a table adds a total for each currency.",
      ),
    currency: Currency.describe(
      "An ISO 4217 code, or a JSON Pointer to one, such as `/rows/*/currency`.",
    ),
    unit: z
      .enum(["major", "minor", "cents", "micros"])
      .describe(
        "The unit of the stored number: `major`, `minor` (by ISO 4217, so whole yen for JPY), `cents` (always hundredths) or `micros`. It has no default, because a wrong guess would misstate the amount a hundredfold.",
      ),
  }),
  z.strictObject({
    type: z.literal("time").describe("A time, shown in the reader's time zone."),
    unit: z
      .enum(["seconds", "milliseconds"])
      .optional()
      .describe("The unit of a Unix time. RFC 3339 text needs none."),
  }),
  z.strictObject({
    type: z.literal("table").describe("A table with a row for each object."),
    key: z
      .union([Pointer, z.array(Pointer).min(1).max(5)])
      .optional()
      .describe(
        "Pointers into a row, by which rows are matched when rounds are compared. Without it, the columns that tell rows apart are used.",
      ),
  }),
  z.strictObject({
    type: z
      .enum(["text", "code", "sql", "mail"])
      .describe(
        "`text`: the text, with nothing inferred. `code` and `sql`: numbered lines. `mail`: the headers, then `text`, `body` and `html`, with HTML as source.",
      ),
  }),
]);
export type FieldFormat = z.infer<typeof FieldFormat>;

const countWildcards = (pointer: string): number =>
  pointer.split("/").filter((segment) => segment === "*").length;

/** Formats by JSON Pointer, in which the segment `*` matches any index or key. */
export const FieldFormats = z.record(Pointer, FieldFormat).superRefine((formats, context) => {
  for (const [pointer, format] of Object.entries(formats)) {
    if (format.type !== "money" || countWildcards(format.currency) <= countWildcards(pointer))
      continue;
    const message = "has more * segments than the amount's pointer";
    context.addIssue({ code: "custom", path: [pointer, "currency"], message });
  }
});
export type FieldFormats = z.infer<typeof FieldFormats>;

const TitleTemplate = z
  .string()
  .min(1)
  .max(1000)
  .refine(
    (template) => !/[{}]/.test(template.replace(/\{(target|(\/([^~/{}*]|~[01])*)+)\}/g, "")),
    "may contain only the placeholders {target} and JSON Pointers into the payload, such as {/amount}",
  );

/** It is in no packet or fingerprint. */
export const Display = z.strictObject({
  title: TitleTemplate.optional().describe(
    'Text with `{target}` and JSON Pointers into the payload, as in `"Pay {/total}"`. It replaces the proposer\'s title, which moves to the description, unless a value is missing or does not fit its format. Notifications quote it, so keep private values out.',
  ),
  fields: FieldFormats.optional().describe(
    'A format for each JSON Pointer into the payload. `*` is any key or index, and `""` is the whole payload.',
  ),
  facts: z
    .record(z.string().regex(/^[^:]+$/, "must have no colon"), FieldFormats)
    .optional()
    .describe(
      "Formats as in `fields`, for each context, by the text of its key before the first colon.",
    ),
});
export type Display = z.infer<typeof Display>;
