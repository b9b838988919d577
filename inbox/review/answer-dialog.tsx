import type { ReactNode, RefObject } from "react";

interface AnswerDialogProps {
  dialogRef: RefObject<HTMLDialogElement | null>;
  answer: string;
  setAnswer: (answer: string) => void;
  /** Undefined while an answer would be refused. */
  onSend?: () => void;
}

export function AnswerDialog({
  dialogRef,
  answer,
  setAnswer,
  onSend,
}: AnswerDialogProps): ReactNode {
  return (
    <dialog ref={dialogRef} className="card" aria-label="Answer instead">
      <div className="card-head">
        <h2>Answer instead</h2>
      </div>
      <form method="dialog" className="card-body stack">
        <p>
          <b>This is final.</b> The review ends, nothing runs, and the waiting program gets your
          answer in place of a result. To reply to a person, comment instead.
        </p>
        <textarea
          aria-label="Answer"
          value={answer}
          onChange={({ target }) => setAnswer(target.value)}
        />
        <div className="toolbar dialog-buttons">
          <button
            type="submit"
            className="primary"
            disabled={!onSend || !answer.trim()}
            onClick={onSend}
          >
            Send final answer
          </button>
          <button type="submit">Cancel</button>
        </div>
      </form>
    </dialog>
  );
}
