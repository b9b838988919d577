import { type Difference, diffJson, formatPointer, isWithinFields } from "../pointers.ts";
import type { Draft } from "../review/packet.ts";
import type { Json } from "../values.ts";

/** The request pointer of the first change from `before` to `after` that `fields` does not allow. */
export function findForbiddenEdit(
  fields: string[],
  before: Pick<Draft, "action" | "contexts">,
  after: Pick<Draft, "action" | "contexts">,
): string | undefined {
  const findIn = (difference: Difference, pointer: string): string | undefined => {
    if (difference === false) return undefined;
    const payloadPointer = /^\/payload(\/.*)?$/s.exec(pointer);
    if (payloadPointer && isWithinFields(fields, payloadPointer[1] ?? "")) return undefined;
    if (difference === true) return pointer;
    return Object.entries(difference)
      .values()
      .map(([key, child]) => findIn(child, pointer + formatPointer([key])))
      .find((found) => found !== undefined);
  };
  const [beforeJson, afterJson] = [before, after].map(
    ({ action, contexts }) => ({ ...action, contexts }) as Json,
  );
  return findIn(diffJson(beforeJson, afterJson), "");
}
