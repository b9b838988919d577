import { type ReactNode, useId } from "react";
import type { Choice, Json } from "../../client/index.ts";
import { formatPointer } from "../../domain/pointers.ts";
import { formatOption } from "../../domain/presentation/choices.ts";
import { escapeHiddenCharacters } from "../../domain/presentation/hidden-characters.ts";
import { formatPath } from "../../domain/presentation/json.ts";
import type { Reading } from "../../domain/presentation/readings.ts";
import { Fields } from "../content/fields.tsx";
import { ReadingNote } from "../content/scalar.tsx";
import { InlineText } from "../content/text.tsx";
import { type Draft, setDraftValue } from "./draft.ts";
import { parseNumberInput } from "./input-parser.ts";
import type { Leaf } from "./leaves.ts";
import { isJsonEqual } from "./merge.ts";
import { TextInput } from "./text-input.tsx";
import { TimeInput } from "./time-input.tsx";

type Option = Choice["options"][number];

const booleanOptions: Option[] = [{ value: true }, { value: false }];

interface FieldInputProps {
  leaf: Leaf;
  /** Set if the field is a choice. */
  options?: Option[];
  /** What the stored value means, such as EUR 3.00 for 300 minor units. */
  reading?: Reading;
  /** Why the server refuses the value. */
  refusal?: string;
  draft: Draft;
  setDraft: (draft: Draft) => void;
}

/** Preserves the field's JSON type: a string stays a string, and a number stays a number. */
export function FieldInput({
  leaf,
  options,
  reading,
  refusal,
  draft,
  setDraft,
}: FieldInputProps): ReactNode {
  const { path, value } = leaf;
  const [name, pointer] = [formatPath(path), formatPointer(path)];
  const errorId = useId();
  const numberText = draft.numberInputs[pointer];
  const error = (numberText !== undefined && parseNumberInput(numberText).error) || refusal;
  const ariaProps = { "aria-invalid": Boolean(error), "aria-describedby": error && errorId };
  const setValue = (nextValue: Json): void => setDraft(setDraftValue(draft, path, nextValue));

  const renderInput = (): ReactNode => {
    const listed = options ?? (typeof value === "boolean" ? booleanOptions : undefined);
    if (listed) {
      const current = listed.find((option) => isJsonEqual(option.value, value));
      const shown = current ? listed : [{ value }, ...listed];
      return (
        <select
          {...ariaProps}
          aria-label={name}
          value={JSON.stringify(current ? current.value : value)}
          onChange={({ target }) => setValue(JSON.parse(target.value))}
        >
          {shown.map((option) => (
            <option key={JSON.stringify(option.value)} value={JSON.stringify(option.value)}>
              {escapeHiddenCharacters(formatOption(option))}
            </option>
          ))}
        </select>
      );
    }
    if (typeof value === "string") {
      const props = { name, value, setValue, ...ariaProps };
      if (path[0] === "Not before" || path[0] === "Not after") return <TimeInput {...props} />;
      return <TextInput {...props} isSingleLine={path[0] === "Target" || path[0] === "Title"} />;
    }
    if (typeof value !== "number") return <Fields value={value} />;
    return (
      <input
        {...ariaProps}
        aria-label={name}
        autoComplete="off"
        value={numberText ?? String(value)}
        onChange={({ target }) =>
          setDraft({
            ...setDraftValue(draft, path, parseNumberInput(target.value).value ?? value),
            numberInputs: { ...draft.numberInputs, [pointer]: target.value },
          })
        }
      />
    );
  };
  return (
    <>
      {renderInput()}
      {reading && !error && (
        <p className="with-reading">
          <ReadingNote reading={reading} />
        </p>
      )}
      {error && (
        <p id={errorId} role="alert" className="field-error">
          <InlineText text={error} />
        </p>
      )}
    </>
  );
}
