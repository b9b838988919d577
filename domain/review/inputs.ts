import type { ContextHead } from "../api/context.ts";
import type { Pause } from "../api/pause.ts";
import type { Configuration } from "../config/configuration.ts";
import type { DestinationDefinition } from "../config/destinations.ts";
import type { DestinationHead } from "../execution/backpressure.ts";
import type { Hold } from "../execution/hold.ts";
import type { Difference } from "../pointers.ts";
import type { BudgetUsage } from "../policy/budget.ts";
import type { StoredPolicy } from "../policy/stored-policy.ts";
import type { Delegation } from "../policy/stored-reviewers.ts";
import type { Principal } from "../principal.ts";
import type { Json } from "../values.ts";
import type { EventOfType } from "./events.ts";
import type { Draft } from "./packet.ts";
import type { Attempt, Round } from "./state.ts";

/** The current values that reviews depend on. Each is stored under the subject `kind/name`. */
export interface Heads {
  /** `operations` lists every name ever configured, since reviews outlive their configuration. */
  configuration: { version: number; content: string; operations: string[] };
  context: ContextHead;
  principal: Principal;
  alias: { principal: string };
  /** By lower-case email address: the humans who have it, apart from administrators. */
  address: { principals: string[] };
  role: { holders: Pick<Principal, "id" | "kind">[] };
  delegation: Delegation;
  hold: Hold;
  /** By `getBudgetKey`. */
  budget: BudgetUsage;
  destination: DestinationHead;
  secret: { value: string };
  /** By a destination fingerprint of release 0.1.0, which included tuning. */
  fingerprint: { current: string };
  /** `pause/*` lists every pause in force. */
  pause: { pauses: Pause[] };
}

export type Subject = `${keyof Heads}/${string}`;

export const configurationSubject = "configuration/current";

/** Distinguishes a value that is absent from the ledger (undefined) from one that was not loaded. */
export class LoadedMap<Value> extends Map<string, Value> {
  override get(key: string): Value {
    if (!this.has(key)) throw new Error(`Input ${key} was not requested by any input phase.`);
    return super.get(key) as Value;
  }
}

export interface ContextDependency {
  key: string;
  revision: number;
  fields?: string[];
}

export type OpenedRound = EventOfType<"round-opened"> & { at: string };

/** A step back of the wall clock that this process measured. */
export interface ClockStep {
  stepMs: number;
  /** The sum of the steps back since the last step forward, so that alternating steps do not add up. */
  totalMs: number;
  /** What the clock would have read, without the step, when the step was measured. */
  uncorrectedTime: number;
}

/** Everything outside a review that rules read. It is complete before any rule runs. */
export interface ReviewInputs {
  ledgerId: string;
  /** Random for each command. */
  salt: string;
  /** The review's time, once `applyReviewClock` has been applied. */
  now: number;
  /** This machine's clock. */
  wallTime: number;
  clockStep?: ClockStep;
  /** The current configuration. */
  configuration: Configuration;
  /** By subject. Read them with `getHead`. */
  heads: LoadedMap<unknown>;
  /** By digest. Erased content is undefined. */
  contents: LoadedMap<Json | undefined>;
  /** By `getContextChangesKey`: differences that cover its fields' changes after its revision. */
  contextChanges: LoadedMap<Difference[]>;
  /** By review ID. */
  rounds: LoadedMap<OpenedRound[]>;
  /** By action key: the policy under which a review by the same sender had the action rejected. */
  rejectedPolicies: LoadedMap<StoredPolicy | undefined>;
  /** The keys of the pulled contexts whose source was read for this command. */
  pulledKeys: ReadonlySet<string>;
  /** The IDs of the loaded reviews whose record is too large for another round. */
  fullRecordIds: Set<string>;
}

/** What one input phase asks the ledger to load. */
export interface InputRequest {
  heads?: Subject[];
  /** Heads that many reviews write. A command locks them for update, so that it waits its turn. */
  contendedHeads?: Subject[];
  rejections?: { actionKey: string; sender: string }[];
  contents?: string[];
  contextChanges?: ContextDependency[];
  /** Review IDs. */
  rounds?: string[];
}

export function getHead<Kind extends keyof Heads>(
  { heads }: Pick<ReviewInputs, "heads">,
  kind: Kind,
  name: string,
): Heads[Kind] | undefined {
  return heads.get(`${kind}/${name}`) as Heads[Kind] | undefined;
}

export function getConfigurationHead({
  heads,
}: Pick<ReviewInputs, "heads">): Heads["configuration"] {
  return heads.get(configurationSubject) as Heads["configuration"];
}

export function getContextChangesKey({ key, revision, fields }: ContextDependency): string {
  return JSON.stringify([key, revision, fields]);
}

export function getDraft(round: Round, inputs: ReviewInputs): Draft {
  const draft = inputs.contents.get(round.draft);
  if (!draft) throw new Error(`The draft ${round.draft} of round ${round.round} was erased.`);
  return draft as Draft;
}

/** The destination as the configuration defined it when `attempt` was claimed. */
export function getClaimedDestination(
  attempt: Attempt,
  inputs: ReviewInputs,
): DestinationDefinition {
  const { destinations } = inputs.contents.get(attempt.configuration) as Configuration;
  return destinations[attempt.destination] as DestinationDefinition;
}
