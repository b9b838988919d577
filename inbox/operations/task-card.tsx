import { type ReactNode, type RefObject, useLayoutEffect, useRef } from "react";
import type { WorkItem } from "../../client/index.ts";
import { Badges } from "../components/badges.tsx";
import { Icon } from "../components/icon.tsx";
import { getReviewTitle } from "../components/labels.ts";
import { useWording } from "../components/person.tsx";
import { InlineText } from "../content/text.tsx";
import { getReviewPath, Link } from "../shell/router.tsx";
import { OperatorControls } from "./operator-controls.tsx";
import { useWorkItem } from "./queries.ts";
import { TaskFacts } from "./task-facts.tsx";

/** Fixes the element's height until its width changes, so that no update moves what is below it. */
function useFixedHeight(): RefObject<HTMLElement | null> {
  const ref = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const element = ref.current as HTMLElement;
    let width: number | undefined;
    const fixHeight = (): void => {
      if (element.offsetWidth === width) return;
      width = element.offsetWidth;
      element.style.height = "";
      element.style.height = `${element.offsetHeight + 1}px`;
    };
    fixHeight();
    addEventListener("resize", fixHeight);
    return () => removeEventListener("resize", fixHeight);
  }, []);
  return ref;
}

/** `isListed` is false once the review has left the loaded pages. The card then reads it separately. */
export function TaskCard({ item, isListed }: { item: WorkItem; isListed: boolean }): ReactNode {
  const { review, task } = useWorkItem(item.review.id, !isListed) ?? item;
  const { formatSentence } = useWording(review.names);
  const title = getReviewTitle(review);
  return (
    <article
      ref={useFixedHeight()}
      className={`card task-card ${task ? "" : "handled"}`}
      aria-label={title}
    >
      <div className="task-body">
        <header>
          <Link href={getReviewPath(review.id)} data-row>
            <InlineText text={title} />
          </Link>
          <Badges review={review} />
          <code>
            {review.operation} <InlineText text={review.target ?? ""} />
          </code>
        </header>
        <p>{formatSentence(review.explanation.cause)}</p>
        {task ? (
          <TaskFacts review={review} task={task} />
        ) : (
          <p className="task-handled" role="status">
            <Icon name="check" /> It no longer needs an operator.
          </p>
        )}
      </div>
      {task && <OperatorControls review={review} task={task} isCard />}
    </article>
  );
}
