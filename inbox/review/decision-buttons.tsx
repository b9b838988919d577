import { type ReactNode, useState } from "react";
import type { Verdict } from "../../client/index.ts";
import { Icon } from "../components/icon.tsx";
import { isDeliberateClick } from "../components/pointer.ts";

interface DecisionButtonsProps {
  approveLabel: string;
  /** Read once, so that no row is added or removed later. */
  offersAnswer: boolean;
  isEnabled: (verdict: Verdict) => boolean;
  onClick: (verdict: Verdict) => void;
}

/**
 * No button may move or change its meaning under the pointer. Each verdict therefore has its own
 * fixed-size cell, and is disabled, never removed or replaced, when it is unavailable.
 */
export function DecisionButtons(props: DecisionButtonsProps): ReactNode {
  const { approveLabel, isEnabled, onClick } = props;
  const [offersAnswer] = useState(props.offersAnswer);
  const renderButton = (verdict: Verdict, label: ReactNode, className?: string): ReactNode => (
    <button
      type="button"
      className={className}
      data-verdict={verdict}
      disabled={!isEnabled(verdict)}
      onClick={(event) => isDeliberateClick(event) && onClick(verdict)}
    >
      {label}
    </button>
  );
  const buttons: Record<Verdict, ReactNode> = {
    approve: renderButton(
      "approve",
      <>
        <Icon name="check" /> {approveLabel}
      </>,
      "approve",
    ),
    reject: renderButton("reject", "Reject", "danger"),
    ask: renderButton("ask", "Ask for evidence"),
    retract: renderButton("retract", "Take back my approval"),
    answer: offersAnswer && renderButton("answer", "Answer instead"),
  };
  return (
    <div className="decision-buttons">
      {buttons.approve}
      {buttons.reject}
      {buttons.ask}
      {buttons.retract}
      {buttons.answer}
    </div>
  );
}
