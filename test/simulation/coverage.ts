import { Status } from "../../domain/api/review.ts";
import { ReviewEvent } from "../../domain/review/events.ts";
import { destinationKinds } from "./model/types.ts";
import { sendFaults } from "./network.ts";

const addPrefix = (prefix: string, names: readonly string[]) =>
  names.map((name) => `${prefix} ${name}`);

/** The coverage cases that a run must reach in order to pass. */
const requiredCases = [
  ...["propose", "revise", "decide", "comment", "withdraw", "claim", "heartbeat", "report"],
  ...["settle", "retry", "reconcile-now", "erase", "repeat", "repeat altered"],
  ...["advance", "publish", "poll", "reconcile", "reply", "due for the sweep"],
  ...addPrefix("verdict", ["approve", "reject", "ask", "answer", "retract", "not counted"]),
  ...addPrefix("propose", ["invalid", "forbidden", "stale"]),
  ...addPrefix("revise", ["invalid", "forbidden", "stale", "already-used", "conflict"]),
  ...addPrefix("decide", ["invalid", "forbidden", "stale", "already-used", "expired", "conflict"]),
  ...addPrefix("claim", [
    "forbidden",
    "changed",
    "stale",
    "already-used",
    "not-approved",
    "conflict",
  ]),
  ...addPrefix("call", [
    "claimed as it opened",
    "claimed later",
    "retried",
    "pending",
    "already-ran",
  ]),
  ...addPrefix("call", ["failed", "unknown"]),
  ...addPrefix("call opened after", ["again", "another action", "an incomplete run", "an hour"]),
  ...addPrefix("context", ["written", "deleted", "stale", "conflict"]),
  ...addPrefix("context", ["retried", "deleted before its first write"]),
  ...addPrefix("status", Status.options),
  ...addPrefix(
    "event",
    ReviewEvent.options.map(({ shape }) => shape.type.value),
  ),
  ...destinationKinds.flatMap((kind) =>
    addPrefix(kind, ["running", "succeeded", "failed", "unknown"]),
  ),
  ...["caller incomplete", "job incomplete", "lookup-fencing incomplete"],
  ...addPrefix("send fault", Object.keys(sendFaults)),
  ...addPrefix("crash before", ["open", "send", "poll", "lookup", "fence"]),
  ...addPrefix("crash after", ["send", "poll", "lookup", "fence"]),
  ...addPrefix("held request", ["applied", "fenced"]),
  ...["request deduplicated", "resent under deduplication", "stalled before sending"],
  "applied observed after a settlement",
  ...addPrefix("job", ["applied in time", "incomplete in time", "applied after its deadline"]),
  "sent as a probe",
  ...addPrefix("prevented", [
    "Effect out of order",
    "Over the concurrency limit",
    "Second probe",
    "Before Retry-After",
  ]),
  ...addPrefix("waits for", [
    "pause",
    "precondition",
    "notBefore",
    "unreadable source",
    "ambiguous version",
    "duplicate action",
    "exclusive target",
  ]),
  ...addPrefix("reopened by", ["facts", "configuration", "duplicate action"]),
  ...addPrefix("ran under", ["everyone", "first", "all-respond", "quorum"]),
  ...addPrefix("ran under the route", ["usual", "small", "special"]),
  ...addPrefix("ran after", ["0 stages", "1 stages", "2 stages", "an escalation", "a retry"]),
  ...addPrefix("ran on", ["pulled facts", "an automated approval", "a relayed approval"]),
  ...addPrefix("ran on an approval carried by", ["scope", "latest-change"]),
  "ran with several seats",
  ...[
    "override",
    "override forbidden",
    "override conflict",
    "follow-up approve",
    "follow-up reject",
  ],
  ...["edit and approve", "edit and approve refused"],
  ...addPrefix("ran on", ["an override", "a delegated approval", "an assignee's approval"]),
  ...addPrefix("ran with a precondition", ["met", "overridden"]),
  ...["ran on a pulled precondition", "ran within a budget"],
  ...addPrefix("opened", ["within a budget", "past a budget", "with a failed assignment"]),
  ...addPrefix("opened on", ["untrusted facts", "an undecided route"]),
  ...addPrefix("principal entry", ["written", "removed", "left revoked"]),
];

export type Coverage = Record<string, number>;

export const listUncoveredCases = (coverage: Coverage) =>
  requiredCases.filter((caseName) => !coverage[caseName]);

export const listCasesByHitCount = (coverage: Coverage) =>
  requiredCases
    .map((caseName) => ({ caseName, hitCount: coverage[caseName] ?? 0 }))
    .sort((a, b) => a.hitCount - b.hitCount);
