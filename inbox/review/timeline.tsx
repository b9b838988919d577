import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useRef, useState } from "react";
import type { Names, Review, Timeline as TimelinePage } from "../../client/index.ts";
import { countersign } from "../api.ts";
import { Card } from "../components/card.tsx";
import { LoadError, Loading } from "../components/feedback.tsx";
import { IconListItem } from "../components/icon-list-item.tsx";
import { formatCount } from "../components/labels.ts";
import { Person, useWording, type Wording } from "../components/person.tsx";
import { LocalTime } from "../components/time.tsx";
import { Fields } from "../content/fields.tsx";
import { useIdentity } from "../shell/identity.ts";
import { CommentForm } from "./comment-form.tsx";
import { type TimelineItem, toTimelineItem } from "./timeline-events.ts";

type TimestampedItem = TimelineItem & { seq: number; at: string };
type Entries = TimelinePage["events"];

const maxVisibleItems = 30;

async function fetchTimeline(
  id: string,
  signal: AbortSignal,
): Promise<{ entries: Entries; names: Names }> {
  const timeline = { entries: [] as Entries, names: {} };
  let after: string | undefined;
  do {
    const page = await countersign.timeline(id, { after, limit: 1000 }, { signal });
    timeline.entries.push(...page.events);
    timeline.names = { ...timeline.names, ...page.names };
    after = page.next ?? undefined;
  } while (after);
  return timeline;
}

/** A revision's reason is stored as a comment in the same transaction, and shown with the revision. */
function listItems(entries: Entries, wording: Wording): TimestampedItem[] {
  const items: TimestampedItem[] = [];
  let revision: TimestampedItem | undefined;
  for (const entry of entries) {
    const { seq, at, event, content } = entry;
    const item = toTimelineItem(entry, wording);
    if (
      event.type === "commented" &&
      revision?.at === at &&
      revision.principal === event.principal
    ) {
      revision.userContent = content;
      revision = undefined;
    } else if (item) items.push({ ...item, seq, at });
    if (event.type === "revised") revision = items.at(-1);
  }
  return items;
}

export function Timeline({ review: { id, you } }: { review: Review }): ReactNode {
  const { data, error, refetch } = useQuery({
    queryKey: ["review", id, "timeline"],
    queryFn: ({ signal }) => fetchTimeline(id, signal),
  });
  const items = listItems(data?.entries ?? [], useWording(data?.names));
  const [showsAll, setShowsAll] = useState(false);
  const hiddenItemCount = showsAll ? 0 : Math.max(0, items.length - maxVisibleItems);
  const commentRef = useRef<HTMLTextAreaElement>(null);
  const mayComment = you.may.includes("comment");
  const focusComment = mayComment ? () => commentRef.current?.focus() : undefined;
  return (
    <Card
      title="Timeline"
      className="timeline"
      toolbar={
        hiddenItemCount > 0 && (
          <button type="button" className="subtle" onClick={() => setShowsAll(true)}>
            Show {formatCount(hiddenItemCount, "earlier event")}
          </button>
        )
      }
    >
      {data && (
        <ol className="card-body">
          {items.slice(hiddenItemCount).map((item) => (
            <TimelineEntry key={item.seq} item={item} names={data.names} onReply={focusComment} />
          ))}
        </ol>
      )}
      {!data && (error ? <LoadError error={error} retry={refetch} /> : <Loading />)}
      {mayComment && <CommentForm id={id} textareaRef={commentRef} />}
    </Card>
  );
}

interface TimelineEntryProps {
  item: TimestampedItem;
  names: Names;
  onReply?: () => void;
}

function TimelineEntry({ item, names, onReply }: TimelineEntryProps): ReactNode {
  const {
    at,
    principal,
    subject,
    text,
    icon,
    tone = "neutral",
    detail,
    userContent,
    evidence,
  } = item;
  const isOwnItem = useIdentity().principal.id === principal;
  return (
    <IconListItem tone={tone} icon={icon}>
      <b>{principal ? <Person id={principal} names={names} startsSentence /> : subject}</b> {text}{" "}
      <span className="caption">
        · <LocalTime at={at} />
      </span>
      {detail && <p className="caption">{detail}</p>}
      {userContent !== undefined && (
        <blockquote>
          <Fields value={userContent} />
        </blockquote>
      )}
      {item.isQuestion && !isOwnItem && onReply && (
        <button type="button" className="subtle" onClick={onReply}>
          Reply
        </button>
      )}
      {evidence !== undefined && (
        <details>
          <summary>Evidence</summary>
          <div className="content card">
            <Fields value={evidence} />
          </div>
        </details>
      )}
    </IconListItem>
  );
}
