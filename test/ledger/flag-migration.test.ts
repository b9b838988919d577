import { expect, test } from "vitest";
import { collectClaimFlags } from "../../ledger/database/migrations/017-flag-attempts.ts";

const approval = { type: "decided", id: "d1", principal: "fay", role: "facts", verdict: "approve" };
const buildRound = (rule: string) => ({ type: "round-opened", outline: { policy: { rule } } });
const buildRevision = (principal: string) => [{ type: "revised", principal }, buildRound("first")];

test.each([
  ["an approval by a reviewer", [approval], undefined],
  [
    "an approval by an editor before the last",
    [...buildRevision("fay"), ...buildRevision("cal"), approval],
    ["self-approved"],
  ],
  ["an approval by the proposer's relay", [{ ...approval, principal: "ci" }], ["self-approved"]],
  [
    "a relayed approval that was carried",
    [...buildRevision("bot"), { type: "approval-carried", decision: { ...approval, via: "ci" } }],
    ["relayed"],
  ],
  ["an unreviewed round", [buildRound("none")], ["unreviewed"]],
  ["an escalation", [{ type: "escalated" }], ["escalated"]],
  [
    "an escalation of an earlier round",
    [{ type: "escalated" }, ...buildRevision("bot")],
    undefined,
  ],
  ["a late self-approval", [{ ...approval, principal: "bot", notCounted: "Late." }], undefined],
  [
    "a retracted self-approval",
    [...buildRevision("fay"), approval, { ...approval, id: "d2", verdict: "retract" }],
    undefined,
  ],
  [
    "a voided self-approval",
    [...buildRevision("fay"), approval, { type: "approval-voided", decision: "d1" }],
    undefined,
  ],
])("an old claim after %s has the right flags", (_, events, expectedFlags) => {
  const flags = collectClaimFlags([
    { type: "proposed", principal: "bot", via: "ci" },
    buildRound("first"),
    ...events,
    { type: "claimed", operationId: "o1" },
  ]);
  expect(flags.get("o1")).toEqual(expectedFlags);
});
