import type { Action } from "../../domain/api/requests.ts";
import { describeFailure } from "../../domain/presentation/call-outcome.ts";
import type { Json } from "../../domain/values.ts";
import type { Observation } from "./running.ts";

export type GateOutcome<Value> = { message: string } & (
  | { status: "succeeded"; value: Value }
  /** An earlier call ran it. `value` is what the record kept of its result. */
  | { status: "already-ran"; value?: Json }
  | { status: "answered"; answer: string }
  /** `refused`: the review is about something that this caller may not run. */
  | { status: "pending" | "rejected" | "expired" | "withdrawn" | "refused" | "failed" | "unknown" }
  /** It ran and has ended without completing, so some effects may remain. */
  | { status: "incomplete" }
);

/** The outcome of a call. It is small and `message` describes it fully, so it can be passed to a model. */
export type GateResult<Value> = GateOutcome<Value> & {
  review: { id: string; digest: string; link: string };
  /** The action under review, if that is no longer the one asked for. */
  edited?: Action;
};

export function buildRunOutcome<Value>(observation: Observation<Value>): GateOutcome<Value> {
  const { status } = observation;
  if (status === "succeeded") return { ...observation, message: "It was approved, and it ran." };
  return { status, message: describeFailure(status, observation.error) };
}
