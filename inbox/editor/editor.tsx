import { type ReactNode, useEffect, useMemo, useRef } from "react";
import { hasErrorCode } from "../../client/error.ts";
import type { Review, Revision } from "../../client/index.ts";
import { getRowKey as getConfiguredRowKey } from "../../domain/presentation/display-rules.ts";
import { formatPath } from "../../domain/presentation/json.ts";
import { countersign } from "../api.ts";
import { Card } from "../components/card.tsx";
import { Notice, RequestError } from "../components/feedback.tsx";
import { useFocusRecovery } from "../components/focus-recovery.ts";
import { isTouchInput } from "../components/pointer.ts";
import { InlineText } from "../content/text.tsx";
import { useReviewMutation } from "../review/review-mutation.ts";
import type { ReviewWithPacket } from "../review/types.ts";
import { buildRevision, type Draft, listConflicts, rebaseDraft } from "./draft.ts";
import { EditEffects } from "./edit-effects.tsx";
import { EditorBar } from "./editor-bar.tsx";
import { EditorForm } from "./editor-form.tsx";
import { parseJsonInput, parseNumberInput } from "./input-parser.ts";
import type { RowKeyResolver } from "./merge.ts";
import { parseRefusal } from "./refusal.ts";
import { useRevisionPreview } from "./revision-preview.ts";

interface EditorProps {
  /** The latest state. `snapshot` is the round on the screen. */
  review: ReviewWithPacket;
  snapshot: ReviewWithPacket;
  draft: Draft;
  setDraft: (draft?: Draft) => void;
  note: string;
  setNote: (note?: string) => void;
  onSaved: (review: Review) => void;
}

interface SaveRequest {
  digest: string;
  revision: Partial<Revision>;
  reason?: string;
  approval?: { role: string; unlessLast: boolean };
}

export function Editor(props: EditorProps): ReactNode {
  const { review, snapshot, draft: storedDraft, setDraft, note, setNote, onSaved } = props;
  const { id, digest, packet } = snapshot;
  const { draft, revision, conflicts, jsonError } = useMemo(() => {
    const getRowKey: RowKeyResolver = ([, ...path]) =>
      getConfiguredRowKey(snapshot.display?.fields, path);
    const draft =
      storedDraft.round === packet.round
        ? storedDraft
        : rebaseDraft(storedDraft, packet, getRowKey);
    return {
      draft,
      revision: buildRevision(draft),
      conflicts: listConflicts(draft, getRowKey),
      jsonError: draft.json === undefined ? undefined : parseJsonInput(draft.json).error,
    };
  }, [storedDraft, packet, snapshot.display]);
  const hasInputError =
    Boolean(jsonError) ||
    Object.values(draft.numberInputs).some((inputText) => parseNumberInput(inputText).error);
  const isEditable = review.digest === digest && review.you.may.includes("revise");
  // Saving unchanged content resubmits a rejected, expired, failed or stale review.
  const isOpen =
    ["pending", "approved"].includes(review.status) && review.execution.status === "none";
  const changedKeys = Object.keys(revision);
  const isSavable = isEditable && !hasInputError && (changedKeys.length > 0 || !isOpen);
  const {
    preview,
    error: previewError,
    isCurrent,
  } = useRevisionPreview(review, isSavable ? revision : undefined);

  const save = useReviewMutation(
    id,
    ({ digest, revision, reason, approval }: SaveRequest, requestId) => {
      const body = { ...revision, id: requestId, digest, reason };
      return approval
        ? countersign.decide(id, { ...body, ...approval, verdict: "approve" })
        : countersign.revise(id, body);
    },
    (saved) => {
      setDraft();
      setNote();
      onSaved(saved);
    },
  );
  const saveError = save.variables?.revision === revision ? save.error : null;
  const refusal = previewError && parseRefusal(previewError.message, draft.edited);
  const mayApproveAs = (seats: Review["you"]["seats"], role: string): boolean =>
    seats.some((seat) => seat.role === role && seat.verdicts.includes("approve"));
  const approvingSeat =
    changedKeys.join() === "payload"
      ? preview?.seats.find(({ role, isTurn }) => isTurn && mayApproveAs(review.you.seats, role))
      : undefined;

  const containerRef = useRef<HTMLDivElement>(null);
  useFocusRecovery(containerRef, ".editor-messages");
  const focusInput = (selector: string): void =>
    containerRef.current?.querySelector<HTMLElement>(selector)?.focus();
  // biome-ignore lint/correctness/useExhaustiveDependencies: only when the editor opens
  useEffect(() => {
    const top = containerRef.current?.getBoundingClientRect().top ?? 0;
    if (top < 0 || top > innerHeight / 3) containerRef.current?.scrollIntoView();
    if (!isTouchInput()) focusInput('[aria-label^="Content"]');
  }, []);

  const isReady = isCurrent && !save.isPending;
  const sendEdit = (approval?: SaveRequest["approval"]): void => {
    if (refusal?.path) focusInput('[aria-invalid="true"]');
    else save.mutate({ digest, revision, reason: note.trim() ? note : undefined, approval });
  };
  const toggleJson = (): void =>
    setDraft({
      ...draft,
      numberInputs: {},
      json: draft.json === undefined ? JSON.stringify(draft.edited.Content, null, 2) : undefined,
    });
  return (
    <div ref={containerRef}>
      <Card
        title="Your edit"
        className="editor"
        toolbar={
          <button
            type="button"
            className="subtle"
            aria-pressed={draft.json !== undefined}
            disabled={hasInputError}
            onClick={toggleJson}
          >
            Raw JSON
          </button>
        }
      >
        <div inert={save.isPending}>
          <EditorForm
            review={review.digest === digest ? review : snapshot}
            {...{ snapshot, draft, setDraft, jsonError, hasInputError, refusal }}
          />
          <div className="card-foot">
            <textarea
              aria-label="Note"
              aria-keyshortcuts="d"
              placeholder="Say why you are making this edit"
              value={note}
              onChange={({ target }) => setNote(target.value)}
            />
          </div>
        </div>
      </Card>
      <EditorBar
        offersApproval={Boolean(packet.policy.editorMayApprove) && snapshot.you.seats.length > 0}
        onDiscard={save.isPending ? undefined : () => setDraft()}
        onSave={isReady ? () => sendEdit() : undefined}
        onSaveAndApprove={
          isReady && approvingSeat
            ? () => sendEdit({ role: approvingSeat.role, unlessLast: !approvingSeat.isLast })
            : undefined
        }
      >
        {conflicts.length > 0 && (
          <Notice tone="warning" role="alert">
            Someone else also changed{" "}
            <InlineText text={[...new Set(conflicts.map(formatPath))].join(", ")} />. Saving
            replaces their version with yours.
          </Notice>
        )}
        {refusal ? (
          <Notice tone="error" role="alert">
            <InlineText
              text={`${refusal.path ? `${formatPath(refusal.path)}: ` : ""}${refusal.message}`}
            />
          </Notice>
        ) : hasErrorCode(saveError, "changed") ? (
          <Notice tone="error" role="alert">
            Nothing was saved: your approval would now be the last one needed. Save the edit for
            review, then approve it.
          </Notice>
        ) : (
          <RequestError error={saveError} />
        )}
        {isEditable ? (
          !refusal && (
            <EditEffects review={review} preview={preview} approvingSeat={approvingSeat} />
          )
        ) : (
          <p className="caption" role="status">
            {review.digest !== digest && <a href="#newer-round">There is a newer round.</a>} This
            round can no longer be edited. Your draft stays until you discard it.
          </p>
        )}
      </EditorBar>
    </div>
  );
}
