import { memo, type ReactNode } from "react";
import type { Display, Packet } from "../../client/index.ts";
import { presentFacts } from "../../domain/presentation/packet-parts.ts";
import { Card } from "../components/card.tsx";
import { createFragment, InlineText } from "../content/text.tsx";
import { ViewContent } from "../content/view.tsx";
import { getFilterPath, Link } from "../shell/router.tsx";

/** As JSON. Facts this short take about half a screen. */
const maxShortFactsLength = 300;

export const Facts = memo(function Facts({
  packet,
  display,
}: {
  packet: Packet;
  display?: Display;
}): ReactNode {
  if (packet.contexts.length === 0) return null;
  const isShort =
    JSON.stringify(packet.contexts.map(({ facts }) => facts)).length <= maxShortFactsLength;
  return (
    <Card title="Supporting facts" className={isShort ? "facts short" : "facts"}>
      {createFragment(packet.contexts.map((context) => renderContext(context, display)))}
    </Card>
  );
});

function renderContext(context: Packet["contexts"][number], display?: Display): ReactNode {
  const { key, revision, reason } = context;
  return (
    <>
      <div className="context">
        <h3>
          <Link href={getFilterPath("context", key)}>
            <InlineText text={key} />
          </Link>{" "}
          <span className="caption">revision {revision}</span>
        </h3>
        <p className="muted">
          <InlineText text={reason} />
        </p>
      </div>
      <div className="content">
        <ViewContent view={presentFacts(context, display)} />
      </div>
    </>
  );
}
