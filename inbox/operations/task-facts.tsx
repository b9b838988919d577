import type { ReactNode } from "react";
import type { OperatorTask, Review } from "../../client/index.ts";
import { RelativeTime } from "../components/time.tsx";
import { InlineText } from "../content/text.tsx";

function Fact({ term, children }: { term: string; children: ReactNode }): ReactNode {
  return (
    <div>
      <dt>{term}</dt>
      <dd>{children}</dd>
    </div>
  );
}

/** What an operator should do, and the evidence for it. */
export function TaskFacts({ review, task }: { review: Review; task: OperatorTask }): ReactNode {
  const { kind, destination, advice, lastSend, lookAt, lookFor, lastLookup, nextLookupAt } = task;
  const { sends = 0, nextSendAt } = review.execution;
  return (
    <dl className="task-facts">
      {lastSend && (
        <Fact term={sends > 1 ? `${sends} tries` : "1 try"}>
          {sends > 1 ? "The last to" : "To"} {destination}, <RelativeTime at={lastSend.at} />
          {lastSend.evidence && (
            <span className="task-evidence">
              <InlineText text={lastSend.evidence} />
            </span>
          )}
        </Fact>
      )}
      {kind === "unsent" && (
        <Fact term="Next try">{nextSendAt ? <UpcomingTime at={nextSendAt} /> : "At its turn"}</Fact>
      )}
      {lookAt && (
        <Fact term="Look at">
          <InlineText text={lookAt} />
        </Fact>
      )}
      {lookFor && <Fact term="Look for">{lookFor}</Fact>}
      {kind === "unknown" && (
        <Fact term="Lookups">
          {review.you.may.includes("reconcile") ? (
            <>
              {/* One line each, so that the first result fits the card's fixed height. */}
              <span className="one-line">
                Latest: {lastLookup ? <RelativeTime at={lastLookup.at} /> : "none yet"}
              </span>
              <span className="task-evidence one-line" title={lastLookup?.finding}>
                <InlineText text={lastLookup?.finding ?? "No result"} />
              </span>
              <span className="one-line">
                Next: {nextLookupAt ? <UpcomingTime at={nextLookupAt} /> : "none scheduled"}
              </span>
            </>
          ) : (
            "Countersign has no way to find out by itself."
          )}
        </Fact>
      )}
      <Fact term="To do">
        <InlineText text={advice} />
      </Fact>
    </dl>
  );
}

/** A scheduled time, which must not read as past while it is due. */
export function UpcomingTime({ at }: { at: string }): ReactNode {
  return Date.parse(at) - Date.now() < 60_000 ? "within a minute" : <RelativeTime at={at} />;
}
