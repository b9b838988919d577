import { expect, test } from "vitest";
import { Policy } from "../../domain/config/policy.ts";
import { evaluatePolicy } from "../../domain/policy/evaluation.ts";
import type { CountedDecision } from "../../domain/review/state.ts";

const verdictsBySymbol = { "-": "ask", y: "approve", n: "reject" };
const symbolsByStatus = { pending: ".", approved: "A", rejected: "R" };

/** Every combination of votes, the last voter's varying fastest: ---, --y, --n, -y-, and so on. */
function listVoteCombinations(voterCount: number): string[] {
  if (voterCount === 0) return [""];
  return listVoteCombinations(voterCount - 1).flatMap((prefix) =>
    Object.keys(verdictsBySymbol).map((symbol) => prefix + symbol),
  );
}

const [a, b, c] = ["a", "b", "c"];
const stages = [
  { rule: "first", roles: [a] },
  { rule: "everyone", roles: [b, c] },
];
const escalate = { after: "1h", to: c };

/** Each table has a status symbol for each combination. A group of three is the last voter's -, y and n. */
test.each([
  ["none", { rule: "none" }, [], "A"],
  ["everyone", { rule: "everyone", roles: [a, b] }, [a, b], "..R .AR RRR"],
  ["first", { rule: "first", roles: [a, b] }, [a, b], ".AR AAR RRR"],
  ["all-respond", { rule: "all-respond", roles: [a, b] }, [a, b], "... .AR .RR"],
  [
    "everyone of three",
    { rule: "everyone", roles: [a, b, c] },
    [a, b, c],
    "..R ..R RRR  ..R .AR RRR  RRR RRR RRR",
  ],
  [
    "first of three",
    { rule: "first", roles: [a, b, c] },
    [a, b, c],
    ".AR AAR RRR  AAR AAR RRR  RRR RRR RRR",
  ],
  [
    "all-respond of three",
    { rule: "all-respond", roles: [a, b, c] },
    [a, b, c],
    "... ... ...  ... .AR .RR  ... .RR .RR",
  ],
  [
    "everyone, where two hold one role",
    { rule: "everyone", roles: [a, b] },
    [a, a, b],
    "..R .AR RRR  .AR .AR RRR  RRR RRR RRR",
  ],
  [
    "all-respond, where two hold one role",
    { rule: "all-respond", roles: [a, b] },
    [a, a, b],
    "... .AR .RR  .AR .AR .RR  .RR .RR .RR",
  ],
  [
    "everyone with two seats",
    { rule: "everyone", roles: [a, b], seats: { a: 2 } },
    [a, a, b],
    "..R ..R RRR  ..R .AR RRR  RRR RRR RRR",
  ],
  [
    "all-respond with two seats",
    { rule: "all-respond", roles: [a, b], seats: { a: 2 } },
    [a, a, b],
    "... ... ...  ... .AR .RR  ... .RR .RR",
  ],
  [
    "a quorum of two",
    { rule: "quorum", need: 2, roles: [a, b] },
    [a, a, b],
    "..R .AR RRR  .AR AAR RRR  RRR RRR RRR",
  ],
  [
    "a quorum that ends at two rejections",
    { rule: "quorum", need: 2, endsAtRejections: 2, roles: [a] },
    [a, a, a],
    "... .A. ..R  .A. AAA .AR  ..R .AR RRR",
  ],
  ["stages", { stages }, [a, b, c], "..R ..R RRR  ..R .AR RRR  RRR RRR RRR"],
  [
    "everyone with an escalation role",
    { rule: "everyone", roles: [a, b], escalate },
    [a, b, c],
    "..R .AR RRR  .AR AAR RRR  RRR RRR RRR",
  ],
])("the decision table of %s", (_, policyInput, voterRoles, table) => {
  const policy = Policy.parse(policyInput);
  const evaluateVotes = (votes: string, order: "slice" | "toReversed") => {
    const decisions = voterRoles.map((role, index) => ({
      principal: `voter-${index}`,
      role,
      stage: policy.stages && role !== a ? 1 : 0,
      verdict: verdictsBySymbol[votes.charAt(index)],
    })) as CountedDecision[];
    const escalated = policy.escalate ? [0] : [];
    return symbolsByStatus[
      evaluatePolicy({ policy, author: "bot", escalated, decisions: decisions[order]() }).status
    ];
  };
  const expected = [...table.replaceAll(" ", "")];
  const combinations = listVoteCombinations(voterRoles.length);
  expect(expected).toHaveLength(combinations.length);
  for (const order of ["slice", "toReversed"] as const) {
    expect(combinations.map((votes) => `${votes} ${evaluateVotes(votes, order)}`)).toEqual(
      combinations.map((votes, index) => `${votes} ${expected[index]}`),
    );
  }
});
