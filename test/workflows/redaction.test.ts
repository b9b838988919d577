import { expect, test } from "vitest";
import { formatReason } from "../../domain/presentation/reasons.ts";
import { formatRedactedReason } from "../../domain/presentation/redacted-reason.ts";

const failure = { route: 2, expression: "PRIVATE", cause: "PRIVATE" };
const denial = { code: "route-denied", route: 2, message: "PRIVATE", failure };
const precondition = { code: "awaits-precondition", key: "order:7", expression: "PRIVATE" };
const buildApproved = (waitingFor) => ({ code: "summary-approved", waitingFor });

test.for([
  buildApproved(precondition),
  buildApproved({ ...precondition, message: "PRIVATE" }),
  buildApproved({ ...precondition, error: "PRIVATE" }),
  buildApproved({ code: "awaits-source", key: "order:7", error: "PRIVATE" }),
  { code: "summary-stale", isBlocked: true, cause: denial },
  { code: "summary-unstable", fields: [{ key: "order:7", pointer: "/PRIVATE" }] },
  { code: "summary-failed", cause: "PRIVATE" },
  { code: "after-change", cause: { code: "route-undecided", failure, policies: ["large"] } },
  { code: "reviewers-unresolved", expression: "PRIVATE", cause: "PRIVATE" },
])("free text is left out of $code", (reason) => {
  expect(formatRedactedReason(reason)).toBe(formatReason(reason).replaceAll(/\/?PRIVATE/g, "…"));
  expect(formatReason(reason)).toContain("PRIVATE");
});

test.for([
  buildApproved({ code: "awaits-resume", principal: "olga" }),
  buildApproved({ code: "awaits-breaker", until: "2030-05-01T09:00:00Z" }),
  { code: "summary-running", waitingFor: { code: "awaits-job", error: "http-status" } },
  { code: "summary-pending", missing: [{ roles: ["facts", "copy"], count: 2 }] },
  { code: "summary-rejected", by: [{ principal: "fay", role: "facts" }], isFinal: false },
  { code: "facts-changed", keys: ["schedule:E17"] },
])("IDs, codes and times are kept in $code", (reason) => {
  expect(formatRedactedReason(reason)).toBe(formatReason(reason));
});
