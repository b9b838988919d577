import type { ReactNode } from "react";
import type { DestinationStatus } from "../../client/index.ts";
import { isDestinationFailing } from "../../domain/presentation/work-list.ts";
import { countersign } from "../api.ts";
import { Card } from "../components/card.tsx";
import { formatCount } from "../components/labels.ts";
import { LocalTime } from "../components/time.tsx";
import { InlineText } from "../content/text.tsx";
import { RequestControl } from "./operator-controls.tsx";
import { useOperationsQuery } from "./queries.ts";
import { UpcomingTime } from "./task-facts.tsx";

export function useFailingDestinations(): DestinationStatus[] {
  const { data } = useOperationsQuery("destinations", () => countersign.listDestinations());
  return data?.destinations.filter(isDestinationFailing) ?? [];
}

export function DestinationCard({ destination }: { destination: DestinationStatus }): ReactNode {
  const { name, queued, sending, breaker } = destination;
  if (!breaker) return null;
  return (
    <Card title={`${name} is not accepting requests`} className="attention">
      <div className="card-body stack compact">
        <p>
          <b>{formatCount(queued + sending, "action")} waiting.</b> Failing since{" "}
          <LocalTime at={breaker.openedAt} />.
          {Date.parse(breaker.retryAt) > Date.now() && (
            <>
              {" "}
              Next try <UpcomingTime at={breaker.retryAt} />.
            </>
          )}
        </p>
        {breaker.cause && (
          <p className="task-evidence">
            <InlineText text={breaker.cause} />
          </p>
        )}
        <RequestControl
          label="Retry now"
          effect="Tries one action. If it gets through, the rest follow."
          confirmation="A try was requested."
          sendRequest={() => countersign.retryDestination(name)}
        />
      </div>
    </Card>
  );
}
