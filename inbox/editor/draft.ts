import type { Json, Packet, Revision } from "../../client/index.ts";
import { formatPointer, setValueAtPath } from "../../domain/pointers.ts";
import type { Path } from "../../domain/presentation/json.ts";
import { parseJsonInput, parseNumberInput } from "./input-parser.ts";
import { listLeaves } from "./leaves.ts";
import { isJsonEqual, listOverwrites, mergeThreeWay, type RowKeyResolver } from "./merge.ts";

/** The editable fields, keyed by their UI labels. An absent text or time is "". */
export type EditableFields = { Content: Json } & Record<
  "Target" | "Not before" | "Not after" | "Title" | "Description",
  string
>;

export const requestKeys = {
  Target: "target",
  Content: "payload",
  "Not before": "notBefore",
  "Not after": "notAfter",
  Title: "title",
  Description: "description",
} as const satisfies Record<keyof EditableFields, keyof Revision>;

export interface Draft {
  round: number;
  /** The field values when editing began. */
  origin: EditableFields;
  /** The field values in `round`. */
  base: EditableFields;
  edited: EditableFields;
  /** The raw text of number inputs by pointer, since "1." or "-" does not parse yet. */
  numberInputs: Record<string, string>;
  /** The raw text of the JSON editor, while it is open. */
  json?: string;
}

export function createDraft({ round, action }: Packet): Draft {
  const base = Object.fromEntries(
    Object.entries(requestKeys).map(([name, key]) => [
      name,
      action[key] === undefined ? "" : action[key],
    ]),
  ) as EditableFields;
  return { round, origin: base, base, edited: base, numberInputs: {} };
}

export function setDraftValue(draft: Draft, path: Path, value: Json): Draft {
  return { ...draft, edited: setValueAtPath(draft.edited, path, value) as EditableFields };
}

/** Rebases `draft` onto the round of `packet`, so that saving does not revert concurrent changes. */
export function rebaseDraft(draft: Draft, packet: Packet, getRowKey: RowKeyResolver): Draft {
  const { round, base } = createDraft(packet);
  const edited = mergeThreeWay([draft.base, draft.edited, base], getRowKey) as EditableFields;
  const numberLeaves = listLeaves(edited, []).filter(({ value }) => typeof value === "number");
  const numberPointers = new Set(numberLeaves.map(({ path }) => formatPointer(path)));
  const numberInputs = Object.fromEntries(
    Object.entries(draft.numberInputs).filter(
      ([pointer, inputText]) => numberPointers.has(pointer) && parseNumberInput(inputText).error,
    ),
  );
  // Invalid JSON cannot be merged, so once corrected it replaces the whole payload.
  const keepsJson = draft.json === undefined || parseJsonInput(draft.json).error;
  const json = keepsJson ? draft.json : JSON.stringify(edited.Content, null, 2);
  return { round, origin: draft.origin, base, edited, numberInputs, json };
}

/** The paths that others have changed since editing began, and that saving would change again. */
export function listConflicts({ origin, base, edited }: Draft, getRowKey: RowKeyResolver): Path[] {
  return listOverwrites([origin, base, edited], getRowKey);
}

/** Includes only changed fields, so that the others stay byte-identical. */
export function buildRevision({ base, edited }: Draft): Partial<Revision> {
  const names = Object.keys(requestKeys) as (keyof EditableFields)[];
  return Object.fromEntries(
    names
      .filter((name) => !isJsonEqual(base[name], edited[name]))
      .map((name) => {
        const isRemoved = edited[name] === "" && name !== "Target" && name !== "Content";
        return [requestKeys[name], isRemoved ? null : edited[name]];
      }),
  );
}
