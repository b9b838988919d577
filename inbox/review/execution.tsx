import type { ReactNode } from "react";
import type { Review } from "../../client/index.ts";
import { Icon } from "../components/icon.tsx";
import { useWording } from "../components/person.tsx";
import { RelativeTime } from "../components/time.tsx";
import { Fields } from "../content/fields.tsx";
import { OperatorControls } from "../operations/operator-controls.tsx";
import { useIsOperatorOf, useWorkItem } from "../operations/queries.ts";
import { TaskFacts } from "../operations/task-facts.tsx";
import { isOperator, useIdentity } from "../shell/identity.ts";

/** The execution status of an approved action, its evidence, and the operator's controls. */
export function Execution({ review }: { review: Review }): ReactNode {
  const { id, execution, explanation } = review;
  const { status, operationId, claimedAt, sends = 0, receipt } = execution;
  const mayHaveTask = useIsOperatorOf(review) && status !== "succeeded" && status !== "incomplete";
  const task = useWorkItem(id, mayHaveTask)?.task;
  const { formatSentence } = useWording(review.names);
  return (
    <div className="card-body stack compact execution">
      <div>
        <p role="status">{formatSentence(explanation.cause)}</p>
        <p className="caption">
          Started {claimedAt && <RelativeTime at={claimedAt} />} · {sends}{" "}
          {sends === 1 ? "try" : "tries"} · operation <code>{operationId}</code>
        </p>
      </div>
      {task && <TaskFacts review={review} task={task} />}
      {receipt !== undefined && (
        <details open={status !== "succeeded" && !task}>
          <summary>{status === "succeeded" ? "Receipt" : "Evidence"}</summary>
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it */}
          <div className="content card receipt" tabIndex={0}>
            <Fields value={receipt} />
          </div>
        </details>
      )}
      <OperatorControls review={review} task={task} />
      <div className="toolbar">{!execution.hasNoWorkflow && <WorkflowLink id={id} />}</div>
    </div>
  );
}

export function WorkflowLink({ id }: { id: string }): ReactNode {
  const { principal, temporal } = useIdentity();
  if (!temporal.uiUrl || !isOperator(principal)) return null;
  const [namespace, workflow] = [temporal.namespace, `review/${id}`].map(encodeURIComponent);
  const href = `${temporal.uiUrl.replace(/\/$/, "")}/namespaces/${namespace}/workflows/${workflow}`;
  return (
    <a className="button subtle" href={href} target="_blank" rel="noreferrer">
      Open in Temporal UI <Icon name="external-link" />
    </a>
  );
}
