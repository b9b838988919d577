import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { OperatorTask, Review } from "../../client/index.ts";
import { countersign, refreshReviews } from "../api.ts";
import { RequestError } from "../components/feedback.tsx";
import { ConfirmButton, type ReviewCommand } from "../review/confirm-button.tsx";
import { useIsOperatorOf } from "./queries.ts";

const settlements = [
  {
    status: "succeeded",
    label: "it happened",
    effect: "Records a success. It is never sent again.",
    question: "How do you know that it took effect?",
  },
  {
    status: "incomplete",
    label: "it partly happened",
    effect: "Records it as incomplete, which is final.",
    question: "What took effect, and how do you know that nothing more will?",
  },
  {
    status: "failed",
    label: "it did not happen",
    effect: "Stops checking. To run, it needs new approvals.",
    question: "How do you know that it did not take effect, and never will?",
  },
] as const;

/** A button, with what it does below it. */
export function Control({
  effect,
  children,
}: {
  effect: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <div className="control">
      {children}
      <div className="caption">{effect}</div>
    </div>
  );
}

interface RequestControlProps {
  label: string;
  effect: string;
  confirmation: string;
  sendRequest: () => Promise<unknown>;
}

/** A control that needs no dialog. Its result replaces `effect`. */
export function RequestControl({
  label,
  effect,
  confirmation,
  sendRequest,
}: RequestControlProps): ReactNode {
  const mutation = useMutation({ mutationFn: sendRequest, onSettled: () => refreshReviews([]) });
  const status = <span role="status">{mutation.isSuccess ? confirmation : effect}</span>;
  return (
    <Control effect={mutation.error ? <RequestError error={mutation.error} /> : status}>
      <button type="button" disabled={mutation.isPending} onClick={() => mutation.mutate()}>
        {label}
      </button>
    </Control>
  );
}

export function createWithdrawal(review: Review): ReviewCommand {
  return {
    review,
    triggerLabel: "Withdraw",
    question: "Withdrawing is final: nothing will run. Why withdraw it?",
    confirmLabel: "Withdraw for good",
    sendCommand: (reason, id) =>
      countersign.withdraw(review.id, { id, reason: reason || undefined }),
  };
}

interface OperatorControlsProps {
  review: Review;
  task?: OperatorTask;
  /** Set on the Operations page. The review's page has its own Withdraw button. */
  isCard?: boolean;
}

export function OperatorControls({ review, task, isCard }: OperatorControlsProps): ReactNode {
  const { id, you, execution, digest } = review;
  const { operationId } = execution;
  const isOperator = useIsOperatorOf(review);
  const isCorrection = execution.status === "failed";
  // A failure that the destination confirmed is rarely wrong, so its card offers no correction.
  const mayCorrect = isCorrection && !review.erased && !(isCard && task) && isOperator;
  const offeredSettlements = settlements.filter(
    ({ status }) => you.may.includes("settle") || (mayCorrect && status !== "failed"),
  );
  return (
    <div className="controls" key={operationId}>
      {you.may.includes("reconcile") && (
        <RequestControl
          label="Reconcile now"
          effect="Checks with the destination now."
          confirmation="Reconciliation was requested."
          sendRequest={() => countersign.reconcile(id)}
        />
      )}
      {task?.kind === "unsent" && (
        <RequestControl
          label="Retry now"
          effect={`Tries ${task.destination} without waiting.`}
          confirmation="A try was requested."
          sendRequest={() => countersign.retryDestination(task.destination)}
        />
      )}
      {you.may.includes("retry") && (
        <Control effect="Sends it again, under the same approvals.">
          <ConfirmButton
            review={review}
            triggerLabel="Retry"
            question="The same approved action will be sent again. What has been fixed?"
            confirmLabel="Send it again"
            sendCommand={(reason, requestId) =>
              countersign.retry(id, { id: requestId, reason: reason || undefined })
            }
          />
        </Control>
      )}
      {isCorrection && you.may.includes("revise") && !you.may.includes("retry") && (
        <RequestControl
          label="Ask for approval again"
          effect="Opens a new round for the same action."
          confirmation="A new round has opened."
          sendRequest={() => countersign.revise(id, { digest })}
        />
      )}
      {isCard && you.may.includes("withdraw") && (
        <Control effect="Ends the review. Nothing will run.">
          <ConfirmButton {...createWithdrawal(review)} />
        </Control>
      )}
      {offeredSettlements.map(({ status, label, effect, question }) => (
        <Control key={status} effect={effect}>
          <ConfirmButton
            {...{ review, question }}
            triggerLabel={`${isCorrection ? "Correct" : "Settle"}: ${label}`}
            warning={status === "failed" ? task?.settlementWarning : undefined}
            confirmLabel={`Settle as ${status}`}
            isInputRequired
            isDisabledOnConflict
            sendCommand={(evidence, requestId) =>
              countersign.settle(id, { id: requestId, operationId, status, evidence })
            }
          />
        </Control>
      ))}
    </div>
  );
}
