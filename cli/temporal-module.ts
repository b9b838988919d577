import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { PayloadCodec } from "@temporalio/common";
import type { ActivityInterceptorsFactory } from "@temporalio/worker";
import { z } from "zod";
import { checkSchema } from "../domain/api/validation.ts";
import type { Environment } from "../domain/config/environment.ts";
import { Problem } from "../domain/problem.ts";

const TemporalModule = z
  .object({
    payloadCodecs: z
      .array(
        z.custom<PayloadCodec>(
          (codec) =>
            typeof Object(codec).encode === "function" &&
            typeof Object(codec).decode === "function",
          "must have the methods encode and decode",
        ),
      )
      .optional(),
    activityInterceptors: z
      .array(
        z.custom<ActivityInterceptorsFactory>(
          (factory) => typeof factory === "function",
          "must be a function",
        ),
      )
      .optional(),
  })
  .refine(
    ({ payloadCodecs, activityInterceptors }) => payloadCodecs ?? activityInterceptors,
    "it must export payloadCodecs or activityInterceptors",
  );
export type TemporalModule = z.infer<typeof TemporalModule>;

/** Imports the user's module that `COUNTERSIGN_TEMPORAL_MODULE` names, if it is set. */
export async function loadTemporalModule(environment: Environment): Promise<TemporalModule> {
  const path = environment.COUNTERSIGN_TEMPORAL_MODULE;
  if (!path) return {};
  const createProblem = (cause: string): Problem =>
    new Problem("invalid", `COUNTERSIGN_TEMPORAL_MODULE is ${path}, which is unusable: ${cause}.`);
  const exports = await import(pathToFileURL(resolve(path)).href).catch((error: Error) => {
    throw createProblem(error.message);
  });
  const result = checkSchema(TemporalModule, { ...exports });
  if (!result.issues) return result.value;
  throw createProblem(
    result.issues.map((issue) => `${issue.path.join(".")} ${issue.message}`.trim()).join("; "),
  );
}
