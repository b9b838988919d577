import type { ReactNode } from "react";
import type { Choice, Json } from "../../client/index.ts";
import { parsePointer, resolvePointer } from "../../domain/pointers.ts";
import { formatOption } from "../../domain/presentation/choices.ts";
import { formatPath, isGroup, isObject, type Path } from "../../domain/presentation/json.ts";
import { InlineText } from "../content/text.tsx";
import { isJsonEqual } from "../editor/merge.ts";

interface ChoicesProps {
  choices: Choice[];
  payload: Json;
  isDisabled: boolean;
  onChoose: (path: Path, value: Json) => void;
}

/** One button for each option. Another option than the current one opens the editor with it. */
export function Choices({ choices, payload, isDisabled, onChoose }: ChoicesProps): ReactNode {
  return choices.map(({ field, options }) => {
    const path = parsePointer(field);
    const parent = resolvePointer(payload, field.slice(0, field.lastIndexOf("/"))) ?? null;
    // A field of every row has no single value; the editor offers its options in each row.
    if (path.includes("*") || !(field === "" || isObject(parent) || isGroup(parent))) return null;
    const currentValue = resolvePointer(payload, field);
    return (
      <fieldset key={field} className="choices" disabled={isDisabled}>
        <legend className="caption">
          <InlineText text={formatPath(path) || "Content"} />
        </legend>
        {options.map((option) => {
          const isCurrent = isJsonEqual(option.value, currentValue);
          return (
            <button
              key={JSON.stringify(option.value)}
              type="button"
              aria-pressed={isCurrent}
              onClick={() => isCurrent || onChoose(path, option.value)}
            >
              <InlineText text={formatOption(option)} />
            </button>
          );
        })}
      </fieldset>
    );
  });
}
