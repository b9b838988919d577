import { Fragment, type ReactNode, useState } from "react";
import { escapeHiddenCharacters } from "../../domain/presentation/hidden-characters.ts";
import { LongList } from "../content/long-list.tsx";
import { splitIntoChunks, Text } from "../content/text.tsx";
import { normalizeLineEndings, restoreLineEndings } from "./input-parser.ts";

/** Browsers lay out the whole line on each keystroke, so a longer line is split across textareas. */
const maxLineLength = 20_000;

export interface InputProps {
  name: string;
  value: string;
  setValue: (value: string) => void;
  "aria-invalid": boolean;
  "aria-describedby": string | undefined;
}

function splitForEditing(text: string): string[] {
  return text.split("\n").some((line) => line.length > maxLineLength)
    ? splitIntoChunks(text)
    : [text];
}

/** With `isSingleLine`, no line break can be typed or pasted, unless the text already has one. */
export function TextInput(props: InputProps & { isSingleLine: boolean }): ReactNode {
  const { name, value, setValue, isSingleLine, ...ariaProps } = props;
  // Kept in state, because splitting again on each keystroke would move text between textareas.
  const [editedParts, setEditedParts] = useState<string[]>();
  const parts = editedParts?.join("") === value ? editedParts : splitForEditing(value);
  const dropsLineBreaks = isSingleLine && !/[\r\n]/.test(value);
  return (
    <LongList
      items={parts}
      batchSize={1}
      formatItem={escapeHiddenCharacters}
      renderItem={(part, index) => (
        <Fragment key={index}>
          <textarea
            {...ariaProps}
            aria-label={parts.length > 1 ? `${name}, part ${index + 1}` : name}
            rows={Math.min(12, 1 + Math.floor(part.length / 50))}
            dir="auto"
            autoCapitalize="off"
            autoCorrect="off"
            value={normalizeLineEndings(part)}
            onKeyDown={(event) => {
              if (isSingleLine && event.key === "Enter") event.preventDefault();
            }}
            onChange={({ target }) => {
              const inputText = dropsLineBreaks ? target.value.replaceAll("\n", "") : target.value;
              const nextParts = parts.with(index, restoreLineEndings(part, inputText));
              setEditedParts(nextParts);
              setValue(nextParts.join(""));
            }}
          />
          <MarkedText text={part} />
        </Fragment>
      )}
    />
  );
}

/** A textarea cannot show marks, so text that has any is repeated below it. */
export function MarkedText({ text }: { text: string }): ReactNode {
  if (escapeHiddenCharacters(text) === text) return null;
  return (
    <div className="editor-marks">
      <p className="caption">With its hidden characters marked:</p>
      <Text text={text} />
    </div>
  );
}
