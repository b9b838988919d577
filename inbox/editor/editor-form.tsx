import { type ReactNode, useDeferredValue, useMemo } from "react";
import type { Packet } from "../../client/index.ts";
import { formatPointer, isWithinFields } from "../../domain/pointers.ts";
import { createCursor, getDescendantCursor } from "../../domain/presentation/display-rules.ts";
import { comparePackets } from "../../domain/presentation/packet-parts.ts";
import { presentCursor } from "../../domain/presentation/present-value.ts";
import { getReading } from "../../domain/presentation/readings.ts";
import { Differences } from "../content/changes.tsx";
import { InlineText } from "../content/text.tsx";
import { ViewContent } from "../content/view.tsx";
import type { ReviewWithPacket } from "../review/types.ts";
import { buildRevision, type Draft, type EditableFields } from "./draft.ts";
import { EditorFields } from "./editor-fields.tsx";
import { FieldInput } from "./field-input.tsx";
import { parseJsonInput } from "./input-parser.ts";
import { type Leaf, listLeaves } from "./leaves.ts";
import type { Refusal } from "./refusal.ts";
import { MarkedText } from "./text-input.tsx";

interface EditorFormProps {
  review: ReviewWithPacket;
  snapshot: ReviewWithPacket;
  draft: Draft;
  setDraft: (draft: Draft) => void;
  jsonError: string | undefined;
  hasInputError: boolean;
  refusal: Refusal | undefined;
}

function applyDraft(packet: Packet, draft: Draft): Packet {
  const fields = Object.entries({ ...packet.action, ...buildRevision(draft) }).filter(
    ([key, value]) => value !== null || key === "payload",
  );
  return { ...packet, action: Object.fromEntries(fields) as Packet["action"] };
}

/** The draft's inputs, with those that are sent apart from those that are not, and its differences. */
export function EditorForm(props: EditorFormProps): ReactNode {
  const { review, snapshot, draft, setDraft, jsonError, hasInputError, refusal } = props;
  const { edited, json } = draft;
  const { editableFields } = review.you;
  const { packet, display } = snapshot;
  const deferredDraft = useDeferredValue(draft);
  const differences = useMemo(
    () => comparePackets(packet, applyDraft(packet, deferredDraft), display),
    [packet, deferredDraft, display],
  );

  const payloadCursor = createCursor(edited.Content, display?.fields);
  const renderInput = (leaf: Leaf): ReactNode => {
    const [name, ...payloadPath] = leaf.path;
    const pointer = name === "Content" ? formatPointer(payloadPath) : undefined;
    const isWithin = (fields: string[]): boolean =>
      pointer !== undefined && isWithinFields(fields, pointer);
    const cursor =
      name === "Content"
        ? getDescendantCursor(payloadCursor, payloadPath)
        : createCursor(leaf.value);
    if (editableFields && !isWithin(editableFields))
      return <ViewContent view={presentCursor(cursor)} />;
    const isRefused = refusal?.path && formatPointer(refusal.path) === formatPointer(leaf.path);
    return (
      <FieldInput
        {...{ leaf, draft, setDraft }}
        options={review.choices?.find(({ field }) => isWithin([field]))?.options}
        reading={name === "Content" ? getReading(cursor) : undefined}
        refusal={isRefused ? refusal.message : undefined}
      />
    );
  };
  const renderSection = (
    title: string,
    caption: string,
    names: (keyof EditableFields)[],
  ): ReactNode => (
    <>
      <div className="editor-section">
        <h3>{title}</h3>
        <p className="caption">{caption}</p>
      </div>
      <EditorFields
        leaves={names.flatMap((name) => listLeaves(edited[name], [name]))}
        renderInput={renderInput}
      />
    </>
  );
  const handleJsonInput = (inputText: string): void => {
    const { value = edited.Content } = parseJsonInput(inputText);
    setDraft({ ...draft, json: inputText, edited: { ...edited, Content: value } });
  };
  return (
    <>
      {renderSection(
        "What is sent",
        editableFields
          ? `Once approved, exactly this goes to ${review.packet.destination.name}. Only the proposer may change what has no box.`
          : `Once approved, exactly this goes to ${review.packet.destination.name}.`,
        json === undefined ? ["Target", "Content"] : ["Target"],
      )}
      {json !== undefined && (
        <div className="card-foot">
          <textarea
            aria-label="Content as JSON"
            aria-invalid={jsonError !== undefined}
            className="raw"
            spellCheck={false}
            value={json}
            onChange={({ target }) => handleJsonInput(target.value)}
          />
          {jsonError && (
            <p role="alert" className="field-error">
              <InlineText text={jsonError} />
            </p>
          )}
          <MarkedText text={json} />
        </div>
      )}
      {!editableFields &&
        renderSection("When it may run", "In your local time. Leave it empty for no limit.", [
          "Not before",
          "Not after",
        ])}
      {!editableFields &&
        renderSection(
          "Not sent",
          "Only reviewers see these. Changing them changes nothing that runs.",
          ["Title", "Description"],
        )}
      <h3 className="editor-section">What you are changing in round {draft.round}</h3>
      {hasInputError ? (
        <p className="card-body muted">Fix what is marked in red to see it.</p>
      ) : (
        <Differences differences={differences} emptyMessage="Nothing yet." />
      )}
    </>
  );
}
