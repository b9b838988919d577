import type { ComponentProps, ReactNode } from "react";
import { hasErrorCode } from "../../client/error.ts";
import { InlineText } from "../content/text.tsx";
import { Icon, type IconName } from "./icon.tsx";

export type Tone = "success" | "error" | "warning" | "info" | "neutral" | "unknown";

export function Loading(): ReactNode {
  return (
    <div className="card loading" role="status" aria-label="Loading">
      <div />
      <div />
      <div />
    </div>
  );
}

interface EmptyStateProps {
  icon: IconName;
  tone?: Tone;
  title: string;
  children: ReactNode;
}

export function EmptyState({
  icon,
  tone = "neutral",
  title,
  children,
}: EmptyStateProps): ReactNode {
  return (
    <div className="card empty" role={tone === "error" ? "alert" : "status"}>
      <span className={`icon-circle ${tone}`}>
        <Icon name={icon} />
      </span>
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** Replaces content whose query failed. */
export function LoadError({ error, retry }: { error: Error; retry: () => unknown }): ReactNode {
  const isOffline = hasErrorCode(error, "unreachable");
  return (
    <EmptyState
      icon={isOffline ? "offline" : "warning"}
      tone="error"
      title={isOffline ? "Countersign cannot be reached" : "This could not be shown"}
    >
      <p>{isOffline ? "Check your connection." : <InlineText text={error.message} />}</p>
      <button type="button" onClick={() => retry()}>
        Try again
      </button>
    </EmptyState>
  );
}

export function Notice({
  tone,
  icon = "warning",
  children,
  ...props
}: ComponentProps<"div"> & { tone: Tone; icon?: IconName }): ReactNode {
  return (
    <div {...props} className={`notice ${tone}`}>
      <Icon name={icon} />
      <div>{children}</div>
    </div>
  );
}

/** The error of a failed request, shown next to the control that sent it. */
export function RequestError({ error }: { error: Error | null }): ReactNode {
  if (!error) return null;
  return (
    <Notice tone="error" role="alert">
      {hasErrorCode(error, "unreachable") ? (
        "No reply came, so this may not have arrived. Check once you are connected again."
      ) : (
        <InlineText text={error.message} />
      )}
    </Notice>
  );
}
