import { z } from "zod";
import { ReviewFilter } from "./queries.ts";

export const CsvFilter = ReviewFilter.omit({ brief: true }).extend({
  limit: z.coerce.number<number>().int().min(1).describe("By default there is none").optional(),
});
export type CsvFilter = z.infer<typeof CsvFilter>;
