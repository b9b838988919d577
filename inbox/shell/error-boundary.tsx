import { Component, type ReactNode } from "react";
import { LoadError } from "../components/feedback.tsx";

/** Replaces the whole page after a render error, so nobody decides on partial content. */
export class ErrorBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    if (!error) return this.props.children;
    return (
      <main>
        <LoadError error={error} retry={() => location.reload()} />
      </main>
    );
  }
}
