import type { LateSuccess } from "../execution/hold.ts";
import type { AttemptSchedule, ExecutionSchedule } from "../execution/schedule.ts";
import { formatIsoTime, type Json } from "../values.ts";
import { type ReviewEvent, type SealedContent, sealContent } from "./events.ts";
import { evolve } from "./evolve.ts";
import type { ReviewInputs } from "./inputs.ts";
import type { ReviewSnapshot } from "./snapshot.ts";
import type { Attempt, ReviewState } from "./state.ts";

/** A deep copy without undefined properties. It takes a third of the time of a JSON round trip. */
function cloneJson<Value>(value: Value): Value {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(cloneJson) as Value;
  // Assigning this key, which a label may have, would set the prototype.
  if (Object.hasOwn(value, "__proto__")) return JSON.parse(JSON.stringify(value));
  const copy = {} as Value;
  for (const key in value) if (value[key] !== undefined) copy[key] = cloneJson(value[key]);
  return copy;
}

export type HoldChange =
  | { type: "reserve" | "release"; key: string }
  | { type: "late-success"; key: string; success: LateSuccess };

/** The effects of one command on a copy of one review. The ledger commits them. */
export class ReviewChange implements ReviewSnapshot {
  readonly state: ReviewState;
  readonly schedule: ExecutionSchedule;
  readonly inputs: ReviewInputs;
  readonly events: ReviewEvent[] = [];
  readonly contents: SealedContent[] = [];
  readonly holdChanges: HoldChange[] = [];

  constructor({ state, schedule }: ReviewSnapshot, inputs: ReviewInputs) {
    this.state = cloneJson(state);
    this.schedule = { ...schedule, attempts: { ...schedule.attempts } };
    this.inputs = inputs;
  }

  appendEvent(event: ReviewEvent): void {
    this.events.push(event);
    evolve(this.state, event, formatIsoTime(this.inputs.now), this.readContent);
  }

  /** Stores `value` outside the hash chain, and returns the digest for an event to name it by. */
  storeContent(value: Json): string;
  storeContent(value: Json | undefined): string | undefined;
  storeContent(value: Json | undefined): string | undefined {
    if (value === undefined) return undefined;
    const content = sealContent(value, `${this.inputs.salt}${this.contents.length}`);
    this.contents.push(content);
    // The rules that run next may read it: a precondition reads the new round's draft.
    this.inputs.contents.set(content.digest, value);
    return content.digest;
  }

  readonly readContent = (digest: string): Json | undefined => this.inputs.contents.get(digest);

  updateSchedule({ operationId }: Attempt, update: AttemptSchedule): void {
    this.schedule.attempts[operationId] = { ...this.schedule.attempts[operationId], ...update };
  }
}
