import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import type { Pause } from "../../client/index.ts";
import { countersign, refreshReviews } from "../api.ts";
import { Card } from "../components/card.tsx";
import { RequestError } from "../components/feedback.tsx";
import { Person } from "../components/person.tsx";
import { PromptDialog } from "../components/prompt-dialog.tsx";
import { RelativeTime } from "../components/time.tsx";
import { InlineText } from "../content/text.tsx";
import { Control } from "./operator-controls.tsx";
import { useIsOperatorOf, useOperationsQuery } from "./queries.ts";

function formatPausedOperation(operation: string): string {
  return operation === "*" ? "Every operation" : operation;
}

export function usePauses(): Pause[] | undefined {
  return useOperationsQuery("pauses", () => countersign.listPauses()).data?.pauses;
}

export function PauseButton({ operations }: { operations: string[] }): ReactNode {
  const choices = useIsOperatorOf({ operation: "*" }) ? ["*", ...operations] : operations;
  const [operation, setOperation] = useState<string>();
  return (
    <>
      <button
        type="button"
        disabled={choices.length === 0}
        onClick={() => setOperation(choices[0])}
      >
        Pause sending…
      </button>
      {operation && (
        <PauseDialog
          title="Pause sending"
          question="Nothing more is sent or claimed until someone resumes it. Decisions go on. Why pause?"
          isReasonRequired
          sendRequest={(reason) => countersign.pause(operation, { reason })}
          onClose={() => setOperation(undefined)}
        >
          <label className="stack compact">
            Operation
            <select value={operation} onChange={({ target }) => setOperation(target.value)}>
              {choices.map((choice) => (
                <option key={choice} value={choice}>
                  {formatPausedOperation(choice)}
                </option>
              ))}
            </select>
          </label>
        </PauseDialog>
      )}
    </>
  );
}

export function PauseCards(): ReactNode {
  const [resumedOperation, setResumedOperation] = useState<string>();
  const mayResumeAll = useIsOperatorOf({ operation: "*" });
  return (
    <>
      {usePauses()?.map(({ operation, cause, principal = "", reason = "", pausedAt, names }) => (
        <Card
          key={`${cause}/${operation}`}
          title={`${formatPausedOperation(operation)} is paused`}
          className="attention"
        >
          <div className="card-body stack compact">
            {cause === "restore" ? (
              <p>
                The ledger was restored from a backup, so approvals in it may have been used since.
                Run <code>countersign after-restore</code> to check them and end this pause.
              </p>
            ) : (
              <p>
                <Person id={principal} names={names} startsSentence /> paused it{" "}
                <RelativeTime at={pausedAt} />: <InlineText text={reason} />
              </p>
            )}
            {cause === "operator" && (operation !== "*" || mayResumeAll) && (
              <Control effect="Sends what is approved and waiting.">
                <button type="button" onClick={() => setResumedOperation(operation)}>
                  Resume…
                </button>
              </Control>
            )}
          </div>
        </Card>
      ))}
      {resumedOperation && (
        <PauseDialog
          title="Resume sending"
          question="Approved actions will be sent, unless another pause stops them. Why is that safe now?"
          sendRequest={(reason) =>
            countersign.resume(resumedOperation, { reason: reason.trim() || undefined })
          }
          onClose={() => setResumedOperation(undefined)}
        >
          <b>{formatPausedOperation(resumedOperation)}</b>
        </PauseDialog>
      )}
    </>
  );
}

interface PauseDialogProps {
  title: string;
  question: string;
  isReasonRequired?: boolean;
  sendRequest: (reason: string) => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
}

function PauseDialog({
  isReasonRequired,
  sendRequest,
  children,
  ...props
}: PauseDialogProps): ReactNode {
  const [reason, setReason] = useState("");
  const mutation = useMutation({
    mutationFn: sendRequest,
    onSuccess: () => refreshReviews([]).then(props.onClose),
  });
  return (
    <PromptDialog
      {...props}
      subject={children}
      text={reason}
      onTextChange={setReason}
      confirmLabel={props.title}
      isDisabled={mutation.isPending || Boolean(isReasonRequired && !reason.trim())}
      onConfirm={() => mutation.mutate(reason)}
    >
      <RequestError error={mutation.error} />
    </PromptDialog>
  );
}
