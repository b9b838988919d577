import { z } from "zod";

/** A string may contain the placeholders of the destination's URLs. */
export const ExpectedValue = z
  .union([z.string(), z.number(), z.boolean(), z.null()])
  .meta({ title: "scalar" });
