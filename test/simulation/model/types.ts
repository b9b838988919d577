// The model's types and helpers. Nothing in this directory imports the product.

import type * as rules from "./rule-types.ts";

export const minuteMs = 60_000;

/** Every duration in the simulation is in minutes. An undefined `duration` is infinite. */
export const parseDurationMs = (duration?: string) =>
  duration ? Number.parseInt(duration, 10) * minuteMs : Infinity;

export const isJsonEqual = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

export const principals: Record<string, { kind: string; roles?: string[]; proposes?: string[] }> = {
  ann: { kind: "human", roles: ["facts"] },
  bob: { kind: "human", roles: ["facts", "copy"] },
  cat: { kind: "human", roles: ["copy"] },
  dan: { kind: "human", roles: ["copy", "chief"] },
  eve: { kind: "human", roles: ["chief"] },
  pat: { kind: "human", roles: ["facts"], proposes: ["*"] },
  lint: { kind: "agent", roles: ["facts"] },
  bot: { kind: "agent", proposes: ["*"] },
  gus: { kind: "human" },
  hal: { kind: "human", roles: ["deputy"] },
  ivy: { kind: "human", roles: ["deputy", "oncall"] },
  oli: { kind: "human", roles: ["oncall"] },
};

export interface Stage {
  rule: "everyone" | "first" | "all-respond" | "quorum";
  roles: string[];
  seats?: Record<string, number>;
  need?: number;
  endsAtRejections?: number;
  automated?: string[];
  escalate?: { after: string; to: string };
}

export interface Policy extends rules.PolicyRules {
  /** An empty list represents the rule `none`. */
  stages: Stage[];
  proposerMayApprove?: boolean;
  editorMayApprove?: boolean;
  onePersonMayFillSeveralRoles?: boolean;
  requireReason?: string[];
  decideWithin?: string;
  approvalLasts?: string;
  carry?: "latest-change" | Record<string, { fields: string[]; contexts?: string[] }>;
}

export const destinationKinds = [
  "caller",
  "plain",
  "lookup",
  "deduplicating",
  "lookup-deduplicating",
  "lookup-fencing",
  "lookup-fencing-deduplicating",
  "job",
  "job-lookup-deduplicating",
] as const;
export type DestinationKind = (typeof destinationKinds)[number];

export const destinationLimits = {
  timeout: "2m",
  deduplicatesFor: "30m",
  fenceAfter: "3m",
  lease: "10m",
  maxSends: 3,
};

export const jobTiming = { pollInterval: "1m", deadline: "15m" };

export interface Operation extends rules.OperationRules {
  destination: DestinationKind;
  /** Whether the target and the amount choose the policy. */
  routed: boolean;
  /** Whether it requires `facts:{target}` or, with a target pattern, `facts:{service}`. */
  requires: boolean;
  exclusive: boolean | "{service}";
}

export interface ModelConfiguration {
  policies: Record<"usual" | "small" | "special", Policy>;
  operations: Record<string, Operation | undefined>;
  principals?: Record<string, rules.PrincipalEntry>;
}

export type Facts = Record<string, number | boolean | string | string[]>;

export interface Context {
  facts?: Facts;
  /** Everyone who wrote the current facts. Undefined if a source returned them. */
  writers?: string[];
  revision: number;
  version?: number;
  isUnreadable?: boolean;
  isAmbiguous?: boolean;
  /** The pointers that the last read was reduced to, if any. */
  fields?: string[];
}

export interface Dependency {
  key: string;
  fields?: string[];
}

export interface Action {
  operation: string;
  target: string;
  payload: Record<string, string | number>;
}

export interface Draft extends Action {
  notBefore?: string;
  notAfter?: string;
  contexts: Dependency[];
}

export interface Actor {
  person: string;
  via?: string;
}

/** A call without an ID, and the latest review that it has opened. */
export interface SimulatedCall {
  actor: Actor;
  draft: Draft;
  reviewId?: string;
}

export interface Decision extends Actor {
  id: string;
  round: number;
  role: string;
  verdict: string;
  reason?: string;
}

/** An override is a vote with the verdict `override`, in no stage. */
export interface Vote extends Actor {
  id: string;
  delegator?: string;
  delegationId?: string;
  role: string;
  stage: number;
  verdict: string;
  at: number;
  revoked?: boolean;
  carried?: string;
}

export type Decider = Pick<Vote, "person" | "delegator" | "delegationId">;

export interface Round {
  reviewId: string;
  number: number;
  revision: number;
  author: string;
  openedAt: number;
  draft: Draft;
  policyName: string;
  policy: Policy;
  destination: DestinationKind;
  requiredKeys: string[];
  dependencies: Dependency[];
  terms: rules.SendTerms;
  serializedOperation: string;
  assignment: rules.Assignment;
  budget?: rules.BudgetCheck;
  /** A route may or may not have applied. */
  hasFailure?: boolean;
  /** The required contexts that expressions read, and that only the proposer wrote. */
  untrustedKeys: string[];
  votes: Vote[];
  followUps: Vote[];
  escalatedStages: number[];
  /** The keys of the contexts in which a field that the round depends on has changed. */
  changedContextKeys: string[];
  duplicateSucceeded?: boolean;
  /** The actions that were rejected in this round or an earlier one. */
  lastReviewed?: Pick<Round, "policyName" | "policy">;
  rejectedActions: Action[];
  /** Everyone whose edit is in the draft. */
  editors: string[];
  /** How many rounds in a row changed facts ended within a minute. */
  rapidReopenCount: number;
  claimCount: number;
}

export interface Run {
  operationId: string;
  round: number;
  action: Action;
  destination: DestinationKind;
  targetPattern?: string;
  exclusiveKey?: string;
  claimedAt: number;
  claimant?: string;
  status: "running" | "unknown" | "succeeded" | "failed" | "incomplete";
  settled?: boolean;
  sends: number;
  /** The numbers of the sends that may have had an effect. */
  unresolvedSends: number[];
  refused?: boolean;
  /** When the ledger learned that the destination runs it as a job. */
  acceptedAt?: number;
  /** The latest send started while the circuit breaker was open. */
  isProbe?: boolean;
  /** When the latest send's outcome becomes `unknown` if no result has been recorded. */
  leaseEndsAt?: number;
}

export interface Review {
  /** Each run of revisions by one author. */
  edits?: { author: string; before: Draft; after: Draft }[];
  id: string;
  proposer: string;
  via?: string;
  status: string;
  round: Round;
  /** The reviewers of each round so far. */
  rounds: Pick<Round, "policy" | "assignment">[];
  run?: Run;
  previousRuns: Run[];
  /** Set while the action is queued. `number` gives the order of approval. */
  approval?: { revision: number; number: number };
  erased?: boolean;
}

export type Proposer = Pick<Review, "proposer" | "via">;

/** The parts of `Model` that the rules depend on. */
export interface ModelState {
  now: number;
  configuration: ModelConfiguration;
  reviews: Map<string, Review>;
  revoked: Set<string>;
  entries: Map<string, rules.PrincipalEntry>;
  delegations: rules.Delegation[];
  reservations: rules.Reservation[];
  breakers: Map<string, { retryAt: number }>;
  approvalCount: number;
  getContext(key: string): Context;
  projectReview(id: string): Review;
  mayExecute(review: Review): boolean;
  getStaleness(review: Review): string | undefined;
  listValidVotes(round: Round): Vote[];
}

export const extractAction = ({ operation, target, payload }: Action): Action => ({
  operation,
  target,
  payload,
});

export const isPulled = (key: string) => key.startsWith("live:");
export const isUnsettled = (run?: Run) => run?.status === "running" || run?.status === "unknown";
export const hasEffect = (run?: Run) => run?.status === "succeeded" || run?.status === "incomplete";
export const isOpen = ({ run, status }: Review) =>
  !run && (status === "pending" || status === "approved");
export const listRuns = ({ run, previousRuns }: Review) =>
  run ? [...previousRuns, run] : previousRuns;

export const selectFacts = ({ fields }: Dependency, facts?: Facts) =>
  fields && facts ? fields.map((field) => facts[field.slice(1)]) : facts;

/** Returns the keys whose condition is truthy, such as every applicable refusal code. */
export const listTruthyKeys = (conditions: Record<string, unknown>) =>
  Object.keys(conditions).filter((name) => conditions[name]);
