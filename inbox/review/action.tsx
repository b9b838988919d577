import { type ReactNode, useMemo, useState } from "react";
import type { Display, Names, Packet } from "../../client/index.ts";
import { presentPayload } from "../../domain/presentation/packet-parts.ts";
import { executionStyles } from "../components/badges.tsx";
import { Card } from "../components/card.tsx";
import { Notice } from "../components/feedback.tsx";
import { Person } from "../components/person.tsx";
import { formatAbsoluteTime, RelativeTime } from "../components/time.tsx";
import { Fields, RawJson } from "../content/fields.tsx";
import { createFragment, Text } from "../content/text.tsx";
import { ViewContent } from "../content/view.tsx";
import { getFilterPath, getReviewPath, Link } from "../shell/router.tsx";
import { Attachments } from "./attachments.tsx";

interface ActionProps {
  packet: Packet;
  display?: Display;
  names?: Names;
  editButton: ReactNode;
}

/** The proposed action: operation, target, destination, time window and payload. */
export function Action({ packet, display, names, editButton }: ActionProps): ReactNode {
  const { action, destination, proposer, earlier = [] } = packet;
  const { operation, target, payload, description, attachments = [], notBefore, notAfter } = action;
  const [isRaw, setRaw] = useState(false);
  const view = useMemo(() => presentPayload(packet, display), [packet, display]);
  // The heading shows the operation's title in place of the proposer's.
  const proposerTitle = display?.title && action.title;
  const toolbar = (
    <>
      <button type="button" className="subtle" aria-pressed={isRaw} onClick={() => setRaw(!isRaw)}>
        Raw JSON
      </button>
      {editButton}
    </>
  );
  return (
    <div className="stack">
      {createFragment(earlier.map((attempt) => renderEarlierAttempt(attempt, names)))}
      {(proposerTitle || description) && (
        <Card title="Description">
          <div className="card-body">
            {proposerTitle && (
              <b>
                <Text text={proposerTitle} />
              </b>
            )}
            {description && <Text text={description} />}
          </div>
        </Card>
      )}
      <Card title="The exact action" toolbar={toolbar}>
        <dl className="action-summary">
          <DescriptionItem name="Operation">
            <Link href={getFilterPath("operation", operation)}>{operation}</Link>
          </DescriptionItem>
          <DescriptionItem name="Target">
            <Fields value={target} />
          </DescriptionItem>
          <DescriptionItem name="Destination">
            {destination.name}{" "}
            <span className="muted">
              (
              {destination.type === "caller" ? (
                <>
                  run by <Person id={proposer} names={names} />
                </>
              ) : (
                destination.type
              )}
              )
            </span>
          </DescriptionItem>
          {notBefore && (
            <DescriptionItem name="Not before">{formatAbsoluteTime(notBefore)}</DescriptionItem>
          )}
          {notAfter && (
            <DescriptionItem name="Not after">{formatAbsoluteTime(notAfter)}</DescriptionItem>
          )}
        </dl>
        <div className="content">
          {isRaw ? <RawJson value={payload} /> : <ViewContent view={view} />}
        </div>
      </Card>
      {attachments.length > 0 && <Attachments attachments={attachments} />}
    </div>
  );
}

export function DescriptionItem({
  name,
  children,
}: {
  name: string;
  children: ReactNode;
}): ReactNode {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

function renderEarlierAttempt(
  attempt: NonNullable<Packet["earlier"]>[number],
  names?: Names,
): ReactNode {
  const { review, status, at, settledBy, evidence } = attempt;
  return (
    <Notice tone="warning">
      <b>This has been tried before</b>, in{" "}
      {review ? <Link href={getReviewPath(review)}>{review}</Link> : "another review"}
      {at && (
        <>
          , <RelativeTime at={at} />
        </>
      )}
      : {executionStyles[status][0].toLowerCase()}
      {settledBy && (
        <>
          , according to <Person id={settledBy} names={names} />
        </>
      )}
      .{evidence !== undefined && <Fields value={evidence} />}
    </Notice>
  );
}
