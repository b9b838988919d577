import type { ReactNode } from "react";
import type { Change, Names, Validity } from "../../client/index.ts";
import { formatChangeAuthor } from "../../domain/presentation/history.ts";
import { formatAbsoluteTime } from "../components/time.tsx";
import { InlineText } from "../content/text.tsx";

interface ValidityProps {
  validity: Validity;
  names: Names;
  /** The verbs for the start and the end, such as "Given" and "Removed". */
  verbs: [start: string, end: string];
}

export function ValidityLines({
  validity: { start, end },
  names,
  verbs,
}: ValidityProps): ReactNode {
  const renderChange = (verb: string, change: Change): ReactNode => (
    <p>
      {verb} on <time dateTime={change.at}>{formatAbsoluteTime(change.at)}</time> by{" "}
      <InlineText text={formatChangeAuthor(change, names)} />.
    </p>
  );
  return (
    <div className="caption">
      {renderChange(verbs[0], start)}
      {end ? renderChange(verbs[1], end) : <p>Still in force.</p>}
    </div>
  );
}
