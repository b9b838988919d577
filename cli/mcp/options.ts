import { z } from "zod";
import { Id } from "../../domain/values.ts";
import { TimeoutOption } from "../option-validation.ts";

const GateOption = z
  .string()
  .regex(/^[^=,\s]+(=[^=]+)?$/, "must be one TOOL or TOOL=OPERATION; repeat it for more tools")
  .transform((text) => text.split("="))
  .transform(([tool = "", operation]): { tool: string; operation?: string } => ({
    tool,
    operation,
  }))
  .pipe(z.object({ tool: z.string(), operation: Id.optional() }));

export const GatewayOptions = z.object({
  name: Id,
  gate: z.array(GateOption),
  operation: Id,
  timeout: TimeoutOption,
  harmless: z.array(z.string().min(1, "must not be empty")).default([]),
  record: z.boolean(),
});
export type GatewayOptions = z.infer<typeof GatewayOptions>;
