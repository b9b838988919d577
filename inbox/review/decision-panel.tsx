import { type ReactNode, useRef, useState } from "react";
import type { Json, Review, Seat, Verdict } from "../../client/index.ts";
import type { Path } from "../../domain/presentation/json.ts";
import { countersign } from "../api.ts";
import { showDialog } from "../components/dialog.ts";
import { Notice } from "../components/feedback.tsx";
import { isTouchInput } from "../components/pointer.ts";
import { useIsOutOfDate } from "../shell/live-updates.ts";
import { AnswerDialog } from "./answer-dialog.tsx";
import { Choices } from "./choices.tsx";
import { ContentWarnings } from "./content-warnings.tsx";
import { DecisionButtons } from "./decision-buttons.tsx";
import { DecisionDock } from "./decision-dock.tsx";
import { DecisionResult, EditResult } from "./decision-result.tsx";
import { useDecisionSelection } from "./decision-selection.ts";
import { useReviewMutation } from "./review-mutation.ts";
import { RoleSelect } from "./role-select.tsx";
import type { ReviewWithPacket } from "./types.ts";

interface DecisionPanelProps {
  review: Review;
  snapshot: ReviewWithPacket;
  isEditing: boolean;
  /** The user's own edit opened the round of `snapshot`, on this page. */
  hasSavedEdit: boolean;
  note: string;
  setNote: (note?: string) => void;
  onChoose: (path: Path, value: Json) => void;
}

interface DecisionRequest {
  digest: string;
  role: string;
  verdict: Verdict;
  reason?: string;
  unlessLast?: boolean;
}

/** The buttons are the dock's last rows. Anything of variable height must be rendered above them. */
export function DecisionPanel(props: DecisionPanelProps): ReactNode {
  const { review, snapshot, isEditing, hasSavedEdit, note, setNote, onChoose } = props;
  const { id, digest, packet } = snapshot;
  const hasNewerRound = review.digest !== digest;
  const { you, choices = [] } = hasNewerRound ? snapshot : review;
  const { seats } = you;
  const selection = useDecisionSelection(packet, seats);
  const { seat, retractableSeat, hasEffectChanged } = selection;
  const isOutOfDate = useIsOutOfDate();
  const [validationMessage, setValidationMessage] = useState<string>();
  const [decisionId, setDecisionId] = useState("");
  const noteRef = useRef<HTMLTextAreaElement>(null);
  const answerDialogRef = useRef<HTMLDialogElement>(null);
  const decision = useReviewMutation(
    id,
    (request: DecisionRequest, requestId) => {
      setDecisionId(requestId);
      return countersign.decide(id, { ...request, id: requestId });
    },
    () => setNote(),
  );
  // Once mounted it stays: unmounting would expose the page's controls to a click aimed at it.
  const [isMounted, setMounted] = useState(false);
  if (!isMounted && (seats.length > 0 || (note && !isEditing))) setMounted(true);
  if (!isMounted) return null;

  const isSettled = decision.isError || (decision.isSuccess && !hasNewerRound);
  const sentDecision =
    isSettled && decision.variables?.digest === digest ? decision.variables : undefined;
  const getSeat = (verdict: Verdict): Seat | undefined =>
    verdict === "retract" ? retractableSeat : seat;
  const isEnabled = (verdict: Verdict): boolean => {
    if (hasNewerRound || isEditing || decision.isPending) return false;
    if (verdict === "approve" && (seat?.verdicts.includes("retract") || hasEffectChanged))
      return false;
    // The server accepts a repeated rejection, and a second retraction could be for another role.
    const isRepeat = decision.isSuccess && sentDecision?.verdict === verdict;
    if (isRepeat && (verdict === "reject" || verdict === "retract")) return false;
    return Boolean(getSeat(verdict)?.verdicts.includes(verdict));
  };
  const focusNote = (): void => {
    // After a tap, focus would open the on-screen keyboard, which pans the viewport.
    if (!isTouchInput()) noteRef.current?.focus({ preventScroll: true });
  };
  const sendDecision = (verdict: Verdict): void => {
    const { role, isLast } = getSeat(verdict) as Seat;
    const reason = note.trim() ? note : undefined;
    const unlessLast = (verdict === "approve" && !isLast) || undefined;
    decision.mutate({ digest, role, verdict, reason, unlessLast });
  };
  const handleClick = (verdict: Verdict): void => {
    const message = note.trim() ? undefined : findMissingNoteMessage(verdict, packet.policy);
    setValidationMessage(message);
    if (message) focusNote();
    else if (verdict === "answer") showDialog(answerDialogRef.current);
    else sendDecision(verdict);
  };
  const selectRole = (role?: string): void => {
    selection.selectRole(role);
    if (!decision.isPending) decision.reset();
  };
  const needsAcceptance = !hasNewerRound && (seat ? hasEffectChanged : seats.length > 0);
  return (
    <>
      <DecisionDock
        onMountUnderPointer={selection.clearRole}
        isEditing={isEditing}
        isTurn={seats.some(({ isTurn }) => isTurn)}
        result={
          sentDecision ? (
            <DecisionResult
              {...{ review, decisionId }}
              verdict={sentDecision.verdict}
              error={decision.error}
            />
          ) : (
            hasSavedEdit && !hasNewerRound && !isEditing && <EditResult review={review} />
          )
        }
      >
        <div className="decision-messages stack compact">
          {isOutOfDate && (
            <Notice tone="warning" icon="offline">
              This page is out of date, so you may not see the latest comments and decisions.
            </Notice>
          )}
          {hasNewerRound && (
            <Notice tone="warning" icon="refresh">
              There is a newer round. <a href="#newer-round">See what changed</a> before you decide.
            </Notice>
          )}
          {needsAcceptance && (
            <Notice tone="warning" role="status">
              <p>
                {seat
                  ? "What your approval does has changed: it now sets off the action."
                  : "Read the review, then continue to your decision."}
              </p>
              <button
                type="button"
                onClick={() => {
                  selectRole(seat?.role);
                  focusNote();
                }}
              >
                Continue
              </button>
            </Notice>
          )}
          {seats.length > 0 && !hasNewerRound && <ContentWarnings packet={packet} />}
          {!hasNewerRound && !needsAcceptance && (seat || !(sentDecision || hasSavedEdit)) && (
            <p className="caption">{describeApprovalEffect(review, seat, seats, isEditing)}</p>
          )}
          {seat && !isEditing && you.may.includes("revise") && (
            <Choices
              {...{ choices, onChoose }}
              payload={packet.action.payload}
              isDisabled={hasNewerRound || decision.isPending}
            />
          )}
        </div>
        <div className="decision-form">
          {seat && (
            <RoleSelect names={review.names} seats={seats} seat={seat} onSelect={selectRole} />
          )}
          {validationMessage && !note && (
            <p role="alert" className="field-error">
              {validationMessage}
            </p>
          )}
          {!isEditing && (seats.length > 0 || note) && (
            <textarea
              ref={noteRef}
              aria-label="Note"
              aria-keyshortcuts="d"
              placeholder="Add a note or a question"
              value={note}
              readOnly={decision.isPending}
              onChange={({ target }) => setNote(target.value)}
            />
          )}
          <DecisionButtons
            approveLabel={selection.approveLabel}
            offersAnswer={Boolean(snapshot.awaitsAnswer)}
            isEnabled={isEnabled}
            onClick={handleClick}
          />
        </div>
      </DecisionDock>
      <AnswerDialog
        dialogRef={answerDialogRef}
        answer={note}
        setAnswer={setNote}
        onSend={isEnabled("answer") ? () => sendDecision("answer") : undefined}
      />
    </>
  );
}

function findMissingNoteMessage(
  verdict: Verdict,
  { requireReason }: ReviewWithPacket["packet"]["policy"],
): string | undefined {
  if (verdict === "ask") return "Write what you would like to see, then ask again.";
  // An answer is written in its dialog.
  if (verdict === "answer" || !requireReason?.includes(verdict)) return undefined;
  return "This needs a note that says why.";
}

function describeApprovalEffect(
  { isUnattended }: Review,
  seat: Seat | undefined,
  seats: Seat[],
  isEditing: boolean,
): string {
  if (!seat) return "There is nothing for you to decide now.";
  if (isEditing) return "Save or discard your edit before you decide.";
  if (seat.verdicts.includes("retract")) {
    const awaitedSeat = seats.find(({ role, isTurn }) => isTurn && role !== seat.role);
    const roleHint = awaitedSeat ? ` To approve as ${awaitedSeat.role} too, choose that role.` : "";
    return `You have approved this round, and can take that back until it runs.${roleHint}`;
  }
  if (seat.whyNotApprove) return seat.whyNotApprove;
  if (seat.isLast && isUnattended)
    return "Yours is the last approval needed. Nobody is waiting, so it runs only if the call is repeated.";
  if (seat.isLast) return "Yours is the last approval needed. It sets off exactly what is shown.";
  return seat.isTurn
    ? "Others must approve too before anything runs."
    : "This round does not need your approval now.";
}
