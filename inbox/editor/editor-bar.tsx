import { type ReactNode, useState } from "react";
import { isDeliberateClick } from "../components/pointer.ts";
import { useReservedHeight } from "../components/reserved-height.ts";

/** A handler is undefined while its button is disabled. */
interface EditorBarProps {
  onDiscard?: () => void;
  onSave?: () => void;
  onSaveAndApprove?: () => void;
  /** Read once, so that no button is added or removed later. */
  offersApproval: boolean;
  children: ReactNode;
}

/**
 * The editor's buttons, fixed to the bottom of the viewport with `children` above them. No decision
 * button is ever at these coordinates, so a second click after the editor closes decides nothing.
 */
export function EditorBar(props: EditorBarProps): ReactNode {
  const { onDiscard, onSave, onSaveAndApprove, children } = props;
  const [offersApproval] = useState(props.offersApproval);
  const barRef = useReservedHeight("--editor-bar-height");
  const renderButton = (label: string, onClick?: () => void, className?: string): ReactNode => (
    <button
      type="button"
      className={className}
      disabled={!onClick}
      onClick={(event) => isDeliberateClick(event) && onClick?.()}
    >
      {label}
    </button>
  );
  return (
    <div ref={barRef} className="editor-bar">
      <div className="editor-messages stack compact" tabIndex={-1}>
        {children}
      </div>
      <div className="editor-buttons">
        {renderButton("Discard", onDiscard)}
        {renderButton("Save edit for review", onSave, offersApproval ? undefined : "primary")}
        {offersApproval && renderButton("Save and approve", onSaveAndApprove, "approve")}
      </div>
    </div>
  );
}
