import { type ReactNode, useEffectEvent, useLayoutEffect, useState } from "react";
import { Card } from "../components/card.tsx";
import { useFocusRecovery } from "../components/focus-recovery.ts";
import { isUnderPointer } from "../components/pointer.ts";
import { useReservedHeight } from "../components/reserved-height.ts";

interface DecisionDockProps {
  /** Called if the buttons first render where the user last clicked, as on a row of a list. */
  onMountUnderPointer: () => void;
  isEditing: boolean;
  isTurn: boolean;
  /** Visible while the dock is collapsed too. It takes the focus from a button that is disabled. */
  result: ReactNode;
  children: ReactNode;
}

/**
 * A card fixed to the bottom of the viewport, so that page content cannot move it. In a narrow
 * viewport it starts collapsed, and its toggle keeps a row that no decision button occupies.
 */
export function DecisionDock(props: DecisionDockProps): ReactNode {
  const { onMountUnderPointer, isEditing, isTurn, result, children } = props;
  const [isExpanded, setExpanded] = useState(false);
  if (isEditing && isExpanded) setExpanded(false);
  const dockRef = useReservedHeight("--dock-height");
  useFocusRecovery(dockRef, ".decision-result");
  const reportMountUnderPointer = useEffectEvent(onMountUnderPointer);
  useLayoutEffect(() => {
    if (isUnderPointer(dockRef.current?.querySelector(".decision-buttons") ?? null))
      reportMountUnderPointer();
  }, [dockRef]);
  return (
    <div ref={dockRef} className={isEditing ? "decision-dock editing" : "decision-dock"}>
      <button
        type="button"
        className={isExpanded || !isTurn ? "dock-toggle" : "dock-toggle primary"}
        aria-expanded={isExpanded}
        aria-keyshortcuts={isExpanded ? undefined : "d"}
        onClick={() => setExpanded(!isExpanded)}
      >
        {isExpanded ? "Hide" : "Decide…"}
      </button>
      <Card title="Your decision">
        <div className="decision-result" tabIndex={-1}>
          {result}
        </div>
        {children}
      </Card>
    </div>
  );
}
