import { type ReactNode, useEffect, useRef } from "react";
import { showDialog } from "./dialog.ts";

interface PromptDialogProps {
  title: string;
  /** What the command acts on. Its height must not change, since the buttons are below it. */
  subject: ReactNode;
  question: string;
  text: string;
  onTextChange: (text: string) => void;
  confirmLabel: string;
  isDisabled: boolean;
  onConfirm: () => void;
  onClose: () => void;
  /** Errors, which appear below the buttons. */
  children: ReactNode;
}

/** A modal dialog that asks for a text before a command. It is open while it is mounted. */
export function PromptDialog(props: PromptDialogProps): ReactNode {
  const dialogRef = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    const trigger = document.activeElement as HTMLElement;
    showDialog(dialogRef.current);
    dialogRef.current?.querySelector("textarea")?.focus();
    // The command may have removed its own button.
    return () =>
      (trigger.isConnected ? trigger : document.querySelector("main"))?.focus({
        preventScroll: true,
      });
  }, []);
  return (
    <dialog ref={dialogRef} className="card" aria-label={props.title} onClose={props.onClose}>
      <div className="card-head">
        <h2>{props.title}</h2>
      </div>
      <div className="card-body stack">
        {props.subject}
        <label className="stack compact">
          {props.question}
          <textarea
            value={props.text}
            onChange={({ target }) => props.onTextChange(target.value)}
          />
        </label>
        <div className="toolbar dialog-buttons">
          <button
            type="button"
            className="primary"
            disabled={props.isDisabled}
            onClick={props.onConfirm}
          >
            {props.confirmLabel}
          </button>
          <button type="button" onClick={props.onClose}>
            Cancel
          </button>
        </div>
        {props.children}
      </div>
    </dialog>
  );
}
