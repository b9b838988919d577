import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { hasErrorCode } from "../../client/error.ts";
import { isFinished, type Review } from "../../client/index.ts";
import { escapeHiddenCharacters } from "../../domain/presentation/hidden-characters.ts";
import { countersign } from "../api.ts";
import { EmptyState, LoadError, Loading } from "../components/feedback.tsx";
import { Icon } from "../components/icon.tsx";
import { getReviewTitle } from "../components/labels.ts";
import { createDraft, type Draft, setDraftValue } from "../editor/draft.ts";
import { Editor } from "../editor/editor.tsx";
import { NotFound } from "../shell/not-found.tsx";
import { useDocumentTitle } from "../shell/router.tsx";
import { Action } from "./action.tsx";
import { Comparison, NewerRoundCard } from "./comparison.tsx";
import { DecisionPanel } from "./decision-panel.tsx";
import { Facts } from "./facts.tsx";
import { Heading } from "./heading.tsx";
import { useLastViewedRound } from "./last-viewed-round.ts";
import { Outcome } from "./outcome.tsx";
import { OverrideCard } from "./override.tsx";
import { Preconditions } from "./preconditions.tsx";
import { ReviewMetadata } from "./review-metadata.tsx";
import { Reviewers } from "./reviewers.tsx";
import { Timeline } from "./timeline.tsx";
import type { ReviewWithPacket } from "./types.ts";
import { useUnsentInput } from "./unsent-input.ts";

export function ReviewPage({ id }: { id: string }): ReactNode {
  const { data, error, refetch } = useQuery({
    queryKey: ["review", id],
    queryFn: ({ signal }) => countersign.get(id, { signal }),
    // A hold can expire, and a context can be deleted, with no event on the review.
    refetchInterval: ({ state }) => (state.data ? (isFinished(state.data) ? 30_000 : 5000) : false),
    gcTime: 0,
  });
  const [savedEdit, setSavedEdit] = useState<Review>();
  useDocumentTitle(escapeHiddenCharacters(getReviewTitle(data ?? { id })));
  const isNotFound = hasErrorCode(error, "not-found") || hasErrorCode(error, "invalid");
  const cause = data?.explanation.cause;
  if (
    savedEdit &&
    (isNotFound || (typeof cause === "object" && cause.code === "summary-past-round"))
  )
    return (
      <NotFound title="Your edit is saved">
        The review went to other reviewers, so you can no longer see it.{" "}
        {savedEdit.explanation.summary}
      </NotFound>
    );
  if (isNotFound)
    return data ? (
      <NotFound title="You can no longer see this review">
        It went to other reviewers, or your roles have changed.
      </NotFound>
    ) : (
      <NotFound title="There is no such review">
        The link may be wrong, or the review may not be one that you can see.
      </NotFound>
    );
  if (!data) return error ? <LoadError error={error} retry={refetch} /> : <Loading />;
  if (data.packet)
    return (
      <ReviewDetail
        latest={data as ReviewWithPacket}
        savedEdit={savedEdit}
        onSaved={setSavedEdit}
      />
    );
  return (
    <div className="list-page stack">
      <Heading review={data} snapshot={data} />
      <EmptyState icon="stop" title="The content was erased">
        <p>The record of who decided, and when, remains.</p>
      </EmptyState>
      <Timeline review={data} />
    </div>
  );
}

interface ReviewDetailProps {
  latest: ReviewWithPacket;
  /** The response to the last edit that was saved on this page. */
  savedEdit: Review | undefined;
  onSaved: (review: Review) => void;
}

function focusPage(): void {
  document.querySelector("main")?.focus({ preventScroll: true });
}

/**
 * `snapshot` is the displayed version of the review. All content comes from it, every decision and
 * edit carries its digest, and only a click by the user replaces it.
 */
function ReviewDetail({ latest, savedEdit, onSaved }: ReviewDetailProps): ReactNode {
  const [snapshot, setSnapshot] = useState(latest);
  const { id, packet, round } = snapshot;
  const review = latest.round < round ? snapshot : latest;
  const hasNewerRound = review.round > round;
  const lastViewedRound = useLastViewedRound(snapshot);
  const [isComparing, setComparing] = useState<boolean>();
  const isComparisonVisible = !hasNewerRound && (isComparing ?? lastViewedRound !== undefined);
  const [draft, setDraft] = useUnsentInput<Draft>(id, "edit");
  // One note serves the decision and the edit, so that saving an edit uses it up.
  const [note = "", setNote] = useUnsentInput<string>(id, "note");

  const showRound = (nextSnapshot: Review): void => {
    setSnapshot({ names: latest.names, ...nextSnapshot } as ReviewWithPacket);
    setComparing(undefined);
    scrollTo(0, 0);
    focusPage();
  };
  const hasEditableField = review.you.editableFields?.length !== 0 || review.you.seats.length === 0;
  const editButton = review.you.may.includes("revise") && hasEditableField && !hasNewerRound && (
    <button
      type="button"
      className="subtle"
      aria-keyshortcuts="e"
      onClick={() => setDraft(createDraft(packet))}
    >
      <Icon name="pencil" /> Edit
    </button>
  );
  return (
    <div className="stack">
      <Heading review={review} snapshot={snapshot}>
        {round > 1 && !hasNewerRound && (
          <button
            type="button"
            aria-keyshortcuts="c"
            aria-expanded={isComparisonVisible}
            onClick={() => setComparing(!isComparisonVisible)}
          >
            Compare rounds
          </button>
        )}
      </Heading>
      <div className="review">
        <div className="review-content stack">
          {hasNewerRound && (
            <NewerRoundCard snapshot={snapshot} latest={review} showRound={showRound} />
          )}
          <Outcome review={review} />
          <OverrideCard review={review} snapshot={snapshot} />
          {isComparisonVisible && (
            <Comparison key={round} snapshot={snapshot} lastViewedRound={lastViewedRound} />
          )}
          <div className="content-columns">
            {draft ? (
              <Editor
                {...{ review, snapshot, draft, note, setNote }}
                setDraft={(nextDraft) => {
                  setDraft(nextDraft);
                  if (!nextDraft) focusPage();
                }}
                onSaved={(saved) => {
                  showRound(saved);
                  onSaved(saved);
                }}
              />
            ) : (
              <Action
                packet={packet}
                display={snapshot.display}
                names={snapshot.names}
                editButton={editButton}
              />
            )}
            <Facts packet={packet} display={snapshot.display} />
          </div>
          <Preconditions review={review} />
        </div>
        <DecisionPanel
          {...{ review, snapshot, note, setNote }}
          isEditing={draft !== undefined}
          hasSavedEdit={savedEdit?.round === round}
          onChoose={(path, value) =>
            setDraft(setDraftValue(createDraft(packet), ["Content", ...path], value))
          }
        />
        <div className="sidebar stack">
          <Reviewers review={review} />
          <ReviewMetadata review={review} snapshot={snapshot} />
        </div>
        <Timeline review={review} />
      </div>
    </div>
  );
}
