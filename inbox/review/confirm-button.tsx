import { useQuery } from "@tanstack/react-query";
import { createContext, type ReactNode, use, useState } from "react";
import type { Review } from "../../client/index.ts";
import { countersign } from "../api.ts";
import { Notice, RequestError } from "../components/feedback.tsx";
import { getReviewTitle } from "../components/labels.ts";
import { useWording } from "../components/person.tsx";
import { PromptDialog } from "../components/prompt-dialog.tsx";
import { InlineText } from "../content/text.tsx";
import { useReviewMutation } from "./review-mutation.ts";

export interface ReviewCommand {
  review: Review;
  triggerLabel: string;
  question: string;
  warning?: string;
  confirmLabel: string;
  isInputRequired?: boolean;
  /** For a command that the server would still accept, with another meaning, after the status has changed. */
  isDisabledOnConflict?: boolean;
  sendCommand: (inputText: string, requestId: string) => Promise<Review>;
}

const OpenDialogContext = createContext<(command: ReviewCommand) => void>(() => {});

/** A button for an irreversible command. It opens a confirmation dialog that asks for a reason. */
export function ConfirmButton(command: ReviewCommand): ReactNode {
  const openDialog = use(OpenDialogContext);
  return (
    <button type="button" onClick={() => openDialog(command)}>
      {command.triggerLabel}…
    </button>
  );
}

/** Owns the dialog and its text, so that both outlive a button that a refresh removes. */
export function ConfirmDialogProvider({ children }: { children: ReactNode }): ReactNode {
  const [command, setCommand] = useState<ReviewCommand>();
  const [texts, setTexts] = useState<Record<string, string>>({});
  const textKey = `${command?.review.id} ${command?.triggerLabel}`;
  return (
    <OpenDialogContext value={setCommand}>
      {children}
      {command && (
        <ConfirmDialog
          command={command}
          text={texts[textKey] ?? ""}
          onTextChange={(text) => setTexts((previous) => ({ ...previous, [textKey]: text }))}
          onClose={() => setCommand((current) => (current === command ? undefined : current))}
        />
      )}
    </OpenDialogContext>
  );
}

interface ConfirmDialogProps {
  command: ReviewCommand;
  text: string;
  onTextChange: (text: string) => void;
  onClose: () => void;
}

function getStateKey({ status, execution }: Review): string {
  return [status, execution.status, execution.operationId].join();
}

function ConfirmDialog({ command, ...props }: ConfirmDialogProps): ReactNode {
  const { review, triggerLabel, question, warning, confirmLabel, isInputRequired } = command;
  const { id, operation, target = "" } = review;
  const mutation = useReviewMutation(id, command.sendCommand, () => {
    props.onTextChange("");
    props.onClose();
  });
  const { data: current = review } = useQuery({
    queryKey: ["review", id, "dialog"],
    queryFn: ({ signal }) => countersign.get(id, { signal }),
    gcTime: 0,
  });
  const { formatSentence } = useWording(current.names);
  const hasConflict = !mutation.isPending && getStateKey(current) !== getStateKey(review);
  const subject = (
    <>
      <div className="dialog-subject">
        <b>
          <InlineText text={getReviewTitle(review)} />
        </b>
        <code>
          {operation} <InlineText text={target} />
        </code>
      </div>
      {warning && <Notice tone="warning">{warning}</Notice>}
    </>
  );
  return (
    <PromptDialog
      {...{ ...props, subject, question, confirmLabel }}
      title={triggerLabel}
      isDisabled={
        mutation.isPending ||
        (hasConflict && Boolean(command.isDisabledOnConflict)) ||
        Boolean(isInputRequired && !props.text.trim())
      }
      onConfirm={() => mutation.mutate(props.text)}
    >
      <RequestError error={mutation.error} />
      {hasConflict && (
        <Notice tone="warning" role="alert">
          <b>This changed while the dialog was open.</b> {formatSentence(current.explanation.cause)}
        </Notice>
      )}
    </PromptDialog>
  );
}
