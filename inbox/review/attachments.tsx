import type { ReactNode } from "react";
import type { Packet } from "../../client/index.ts";
import { Card } from "../components/card.tsx";
import { Icon } from "../components/icon.tsx";
import { Code } from "../content/code.tsx";
import { createFragment, InlineText } from "../content/text.tsx";

type Attachment = NonNullable<Packet["action"]["attachments"]>[number];

export function Attachments({ attachments }: { attachments: Attachment[] }): ReactNode {
  return (
    <Card title="Attachments">
      <ul className="attachment-list">{createFragment(attachments.map(renderAttachment))}</ul>
    </Card>
  );
}

function renderAttachment({ name, text, url = "", sha256 }: Attachment): ReactNode {
  if (text !== undefined)
    return (
      <li className="stack compact">
        <h3>
          <InlineText text={name} />
        </h3>
        {text ? <Code text={text} /> : <p className="muted">It is empty.</p>}
      </li>
    );
  return (
    <li>
      <a href={url} target="_blank" rel="noreferrer">
        <InlineText text={name} /> <Icon name="external-link" />
      </a>
      <p className="caption">
        <InlineText text={url} />
      </p>
      <p className="caption">
        SHA-256, as the proposer states it: <code>{sha256}</code>
      </p>
    </li>
  );
}
