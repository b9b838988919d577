import type { ReactNode } from "react";
import type { ChannelStatus } from "../../client/index.ts";
import { isChannelFailing } from "../../domain/presentation/work-list.ts";
import { countersign } from "../api.ts";
import { Card } from "../components/card.tsx";
import { formatCount } from "../components/labels.ts";
import { LocalTime } from "../components/time.tsx";
import { InlineText } from "../content/text.tsx";
import { useIdentity } from "../shell/identity.ts";
import { getReviewPath, Link } from "../shell/router.tsx";
import { RequestControl } from "./operator-controls.tsx";
import { useOperationsQuery } from "./queries.ts";

/** Only administrators may read channels. Reviewers cannot report a notification that they never got. */
export function useFailingChannels(): ChannelStatus[] {
  const { administrator } = useIdentity().principal;
  const { data } = useOperationsQuery(
    "channels",
    () => countersign.admin.listChannels(),
    administrator,
  );
  return data?.channels.filter(isChannelFailing) ?? [];
}

export function ChannelCard({ channel }: { channel: ChannelStatus }): ReactNode {
  const { name, waiting, failingSince, abandoned, oldestAbandoned, lastFailure } = channel;
  return (
    <Card title={`Notifications through ${name}`} className="attention">
      <div className="card-body stack compact">
        {failingSince && (
          <p>
            <b>{formatCount(waiting, "notification")} not delivered.</b> Failing since{" "}
            <LocalTime at={failingSince} />. Countersign keeps trying, and no review is affected.
          </p>
        )}
        <p className="task-evidence">
          <InlineText text={lastFailure?.reason ?? ""} />
        </p>
        {abandoned > 0 && (
          <details>
            <summary>{formatCount(abandoned, "notification")} abandoned after 7 days</summary>
            <ul className="caption">
              {oldestAbandoned.map(({ about, review, recipient, at }) => (
                <li key={[about, review, recipient, at].join()}>
                  <LocalTime at={at} />: {about}{" "}
                  {review && <Link href={getReviewPath(review)}>{review}</Link>}
                  {recipient && `, to ${recipient}`}
                </li>
              ))}
            </ul>
          </details>
        )}
        <div className="controls">
          <RequestControl
            label={abandoned > 0 ? "Resend" : "Retry now"}
            effect="Sends all that still apply."
            confirmation="They are being sent."
            sendRequest={() => countersign.admin.resendNotifications(name)}
          />
          {abandoned > 0 && (
            <RequestControl
              label="Discard abandoned"
              effect="They will never be sent."
              confirmation="They are discarded."
              sendRequest={() => countersign.admin.discardAbandonedNotifications(name)}
            />
          )}
        </div>
      </div>
    </Card>
  );
}
