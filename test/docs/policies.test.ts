import { expect, test } from "vitest";
import { parse } from "yaml";
import { setUpLedger } from "../support/ledger.ts";
import { expectRefusal, rewordedPayload } from "../support/scenario.ts";
import { listSnippets } from "./snippets.ts";

const { configureAndPropose } = setUpLedger();

const readYamlSnippets = (page: string) =>
  listSnippets(`docs/${page}`, "yaml").map((text) => parse(text));
const snippets = ["policies.md", "rules.md"].flatMap(readYamlSnippets);

const proposeUnderPolicy = (policyName: string) =>
  configureAndPropose({
    policy: snippets.findLast(({ policies }) => policyName in policies).policies[policyName],
  });

/** Submits `decisions` under the policy `policyName`, and returns the review's status after each. */
async function collectStatuses(policyName: string, ...decisions: string[]) {
  const review = await proposeUnderPolicy(policyName);
  const statuses: string[] = [];
  for (const decision of decisions) {
    const [principalId, verdict] = decision.split(" ") as ["fay", string];
    statuses.push((await review.decide(principalId, verdict)).status);
  }
  return statuses;
}

test.each([
  ["everyone-must-approve", ["cal approve", "fay approve"], ["pending", "approved"]],
  ["everyone-must-approve", ["cal reject"], ["rejected"]],
  ["first-to-respond", ["cal approve"], ["approved"]],
  ["first-to-respond", ["fay reject"], ["rejected"]],
  ["wait-for-all-responses", ["cal approve", "fay approve"], ["pending", "approved"]],
  ["wait-for-all-responses", ["cal reject", "fay approve"], ["pending", "rejected"]],
  ["sequential", ["fay approve", "cal approve"], ["pending", "approved"]],
  ["sequential", ["fay reject"], ["rejected"]],
])("under %s, %j gives %j", async (policyName, decisions, statuses) => {
  expect(await collectStatuses(policyName, ...decisions)).toEqual(statuses);
});

test("under sequential, the second role cannot go first", async () => {
  await expectRefusal(collectStatuses("sequential", "cal approve"), "conflict", "turn");
});

test.each([
  ["dismiss-stale-approvals", [], "pending"],
  ["approve-latest-push", ["fay", "cal"], "approved"],
  ["listing", ["fay"], "approved"],
])(
  "under %s, a wording edit keeps %j, and one more approval gives %s",
  async (policyName, expectedPrincipals, status) => {
    const review = await proposeUnderPolicy(policyName);
    expect((await review.approve()).status).toBe("approved");
    expect((await review.revise({ payload: rewordedPayload }, "fred")).status).toBe("pending");
    expect(await review.listCountedPrincipals()).toEqual(expectedPrincipals);
    await expectRefusal(review.approve("fred"), "forbidden");
    expect((await review.approve("cleo")).status).toBe(status);
  },
);

test.each([
  ["test-1", 9000, "unreviewed"],
  ["order-1", 500, "unreviewed"],
  ["order-1", 501, "finance"],
  ["order-1", "5", "finance"],
])("a refund on %s of %j is routed to %s", async (target, amount, policyName) => {
  const { policies, operations } = snippets.findLast(({ operations }) => operations?.refund);
  const { first } = await configureAndPropose({
    more: { policies, operations: { refund: { ...operations.refund, destination: "site" } } },
    proposal: { operation: "refund", target, payload: { amount }, contexts: [] },
  });
  expect(first.packet?.policy.name).toBe(policyName);
});
