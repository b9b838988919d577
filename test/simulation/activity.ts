import type { Operation } from "../../connectors/destination.ts";
import type { Run } from "./model/types.ts";

/** A call from the real activity to its destination. It is pending until `resolveCall` runs. */
export interface Call {
  name: "open" | "send" | "poll" | "lookup" | "fence";
  operation?: Operation;
  /** Set once the destination has processed the call, while the response is in flight. */
  result?: string;
  resolveCall(result: string): void;
}

/** One execution of `publish`, `poll` or `reconcile`, suspended at a call. */
export interface Activity {
  name: "publish" | "poll" | "reconcile";
  review: string;
  run: Run;
  startedAt: number;
  sendNumber?: number;
  call?: Call;
  /** The destination's responses in order, each formatted like `send unknown`. */
  responses: string[];
  hasCrashed?: boolean;
  /** Its process is paused while the clock and the other workers advance. */
  isPaused?: boolean;
  /** The destination refused a request that it applied, so only a lookup can find the effect. */
  /** The response to its send had a `Retry-After`. */
  isThrottled?: boolean;
  wasFalselyRefused?: boolean;
  /** Resolves when the activity reaches its next call, or ends. */
  waitUntilSuspended(): Promise<void>;
}
