import type { Countersign, Json } from "../client/index.ts";
import { parsePointer, resolvePointer, setValueAtPath } from "../domain/pointers.ts";
import { isObject } from "../domain/presentation/json.ts";
import { Problem } from "../domain/problem.ts";
import { parseJsonInput, readJsonArgument } from "./json-input.ts";
import type { KeyValuePairs } from "./options.ts";

export interface PayloadEditOptions {
  payload?: string;
  set?: KeyValuePairs;
}

/** The payload of `--payload`, or else the review's current one with each `--set` applied. */
export async function readEditedPayload(
  client: Countersign,
  id: string,
  { payload, set = {} }: PayloadEditOptions,
): Promise<Json> {
  if (payload !== undefined) return readJsonArgument("--payload", payload);
  // If this is not the round that the user reviewed, the decision's digest is refused as stale.
  const { packet, choices = [] } = await client.get(id);
  return Object.entries(set).reduce((edited, [pointer, text]) => {
    const currentValue = resolvePointer(edited, pointer);
    const parent = resolvePointer(edited, pointer.slice(0, pointer.lastIndexOf("/")));
    if (!pointer.startsWith("/") || (currentValue === undefined && !isObject(parent)))
      throw new Problem(
        "invalid",
        `--set ${pointer}: expected a JSON Pointer into the payload, such as /amount.`,
      );
    const option = choices
      .find(({ field }) => field === pointer)
      ?.options.find(({ value, title }) => value === text || title === text);
    const parseValue = (): Json =>
      typeof currentValue === "string" ? text : parseJsonInput(`--set ${pointer}`, text);
    return setValueAtPath(edited, parsePointer(pointer), option ? option.value : parseValue());
  }, packet?.action.payload ?? null);
}
