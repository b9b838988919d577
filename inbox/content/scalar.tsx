import type { ReactNode } from "react";
import type { Reading } from "../../domain/presentation/readings.ts";
import type { ScalarView } from "../../domain/presentation/view.ts";
import { InlineText } from "./text.tsx";

/** The stored value is always on the screen, beside any reading of it. Parentheses would read as a negative amount. */
export function Scalar({ view, isExact }: { view: ScalarView; isExact?: boolean }): ReactNode {
  const { text, isEmpty, reading } = view;
  if (isEmpty) return <span className="tag">{text}</span>;
  const stored = <InlineText text={text} isExact={isExact} />;
  if (!reading) return stored;
  if (reading.source === "configured")
    return (
      <span className="with-reading">
        <span className={reading.amount && "amount"}>{reading.text}</span>{" "}
        <small>stored {stored}</small>
      </span>
    );
  return (
    <span className="with-reading">
      {stored} <ReadingNote reading={reading} />
    </span>
  );
}

/** Follows the stored value. */
export function ReadingNote({ reading: { source, text } }: { reading: Reading }): ReactNode {
  return source === "invalid" ? <small className="warning">{text}</small> : <small>= {text}</small>;
}
