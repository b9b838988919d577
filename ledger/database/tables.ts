import type { Generated, Kysely } from "kysely";

/** JSON is stored as text, and times as milliseconds, so that both databases return the same. */
export interface Tables {
  ledger: { id: string };
  /** Append-only. `position` is the event's feed position, assigned once after its commit. */
  events: {
    number: Generated<number>;
    chain: string;
    seq: number;
    at: string;
    type: string;
    event: string;
    previous: string | null;
    hash: string;
    position: Generated<number | null>;
  };
  /** With `base`, `body` is a delta from that content. Read it with `readContents`. */
  contents: { digest: string; chain: string; body: string; base: string | null };
  /** `snapshot` is read by `decodeReviewState`. `seq` and `hash` are the tip of the review's chain. */
  reviews: {
    number: Generated<number>;
    id: string;
    seq: number;
    hash: string;
    snapshot: string;
    due_at: number | null;
    sweep_at: number | null;
  };
  /** The one index behind lists and fan-outs. */
  tags: { tag: string; review: number };
  /** The reviews whose document in the text index is out of date. `ticket` is random for each change. */
  search_backlog: { review: number; ticket: number };
  /** A cache of the `fields`, named by their hash, that a round shows of the facts with `digest`. */
  selected_facts: { digest: string; fields: string; body: string };
  /** Idempotency records: the result of each request. */
  requests: { review: string; key: string; fingerprint: string; answer: string };
  /** The review that each attempt of a call has joined. `key` is an HMAC, so an erasure can leave it. */
  call_attempts: { key: string; review: string };
  /** Until when a caller is known to wait for the review, at each server process. */
  call_waits: { review: string; server: string; until: number };
  /** Each review's latest claim, in order. The keys are null if it failed or has been erased. */
  target_runs: {
    number: Generated<number>;
    review: string;
    target: string | null;
    action: string | null;
  };
  heads: { subject: string; value: string };
  context_changes: { key: string; revision: number; difference: string };
  /** An index of `context_changes`: the last revision that changed each path. */
  context_paths: { key: string; path: string; revision: number };
  /** Idempotency records of context writes that have no version. */
  context_writes: { key: string; fingerprint: string; revision: number; written_at: number };
  /** The pulled facts that no round has shown. */
  unshown_facts: { digest: string; key: string; revision: number };
  tokens: {
    hash: string;
    id: string;
    principal: string;
    purpose: string;
    issued_at: number;
    expires_at: number | null;
  };
  /** A change that has yet to reach the subject's dependents. `serving` is the latest pass's request. */
  fan_outs: { subject: string; requested: number; serving: number; after: number };
  /** `request` is that of the pass that enqueued the signal. */
  fan_out_signals: { subject: string; review: number; rank: number; request: number };
  /** An index of the reviews' `QueueTicket`s. `is_waiting` is 1 in the queue that must wake the review. */
  queue_entries: {
    review: string;
    queue: string;
    rank: number;
    position: number;
    slot: number | null;
    ready_at: number | null;
    is_waiting: number;
  };
  pulls: {
    key: string;
    due_at: number;
    /** When `due_at` was set, on the same clock. */
    scheduled_at: Generated<number>;
    /** The number of consecutive failed reads. */
    failures: Generated<number>;
    /** The JSON Pointers to store. Null stores all of the facts. */
    fields: string | null;
  };
  /** Which OpenID account a principal is, and which of its grants the provider gave. */
  identities: { principal: string; issuer: string; subject: string; given: string };
  /** Each notification channel's feed cursor and delivery status. */
  channels: {
    name: string;
    /** The latest version of the configuration known to include the channel. */
    configuration: number;
    position: number;
    failures: Generated<number>;
    paused_until: Generated<number>;
    abandoned: Generated<number>;
    delivered_at: number | null;
    failed_at: number | null;
    failure: string | null;
  };
  /** Pending notifications. A delivered turn remains while it lasts, with a null `due_at`. */
  notices: {
    channel: string;
    review: string;
    topic: string;
    recipient: string;
    kind: NotificationKind;
    position: number;
    due_at: number | null;
    tries: Generated<number>;
    failing_since: number | null;
  };
  /** Each reviewer's latest direct message about a review, while it may hold the review's content. */
  slack_messages: {
    review: string;
    recipient: string;
    slack_user: string;
    conversation: string;
    ts: string;
    round: number;
    topic: string;
    /** Identifies the notification that posted it. */
    notification: string;
    /** Identifies what it shows. Empty if that is unknown. */
    content_key: string;
  };
}

export type NotificationKind =
  | "event"
  | "update"
  | "turn"
  | "reminder"
  | "stale"
  | "question"
  | "unfillable"
  | "blocked"
  | "overridden"
  | "objection"
  | "held"
  | "unknown"
  | "finished";

export type Queries = Kysely<Tables>;
export type Engine = "sqlite" | "postgres";
