import { expect, test } from "vitest";
import { Configuration } from "../../domain/config/configuration.ts";
import { routeAction } from "../../domain/policy/routing.ts";

function getRoutedPolicyName(routes: object[], payload, target = "order-1") {
  const configuration = Configuration.parse({
    policies: {
      unreviewed: { rule: "none" },
      support: { rule: "first", roles: ["support"] },
      finance: { rule: "everyone", roles: ["support", "finance"] },
    },
    destinations: { agent: { type: "caller" } },
    operations: { refund: { destination: "agent", policy: routes } },
  });
  return routeAction(configuration, { operation: "refund", target, payload }, {}).policy.name;
}
const buildRoutes = (condition, use, defaultPolicy) => [
  { when: { "/amount": condition }, use },
  { use: defaultPolicy },
];

test.each([
  [{ atMost: 500 }, [499, 500], [500.01]],
  [{ under: 500 }, [499.99], [500]],
  [{ atLeast: 500 }, [500, 501], [499]],
  [{ over: 500 }, [501], [500]],
  [{ atLeast: 0, atMost: 500 }, [0, 500], [-1, 501]],
  [{ is: false }, [false], [true]],
  [{ is: "all" }, ["all"], ["All", ""]],
  [{ oneOf: [1, 2] }, [1, 2], [3]],
])("the condition %j matches %j and not %j", (condition, matchingAmounts, otherAmounts) => {
  const routeAmount = (amount) =>
    getRoutedPolicyName(buildRoutes(condition, "support", "finance"), { amount });
  for (const amount of matchingAmounts) expect(routeAmount(amount)).toBe("support");
  for (const amount of otherAmounts) expect(routeAmount(amount)).toBe("finance");
});

test("the first route whose target and conditions all match is used", () => {
  const routes = [
    {
      target: "test-*",
      when: { "/amount": { atMost: 5 }, "/a~1b/0": { is: true } },
      use: "unreviewed",
    },
    { target: "test-*", use: "support" },
    { use: "finance" },
  ];
  expect(getRoutedPolicyName(routes, { amount: 5, "a/b": [true] }, "test-1")).toBe("unreviewed");
  expect(getRoutedPolicyName(routes, { amount: 5, "a/b": [false] }, "test-1")).toBe("support");
  expect(getRoutedPolicyName(routes, { amount: 5, "a/b": [true] }, "not-test-1")).toBe("finance");
});

const incomparablePayloads = [
  {},
  { amount: "9000" },
  { amount: null },
  { amount: [1] },
  { amount: true },
  null,
  "9000",
];

test.each(incomparablePayloads)(
  "the payload %j never bypasses review, whichever way the route is written",
  (payload) => {
    expect(
      getRoutedPolicyName(buildRoutes({ atMost: 500 }, "unreviewed", "finance"), payload),
    ).toBe("finance");
    expect(getRoutedPolicyName(buildRoutes({ over: 500 }, "finance", "unreviewed"), payload)).toBe(
      "finance",
    );
    expect(getRoutedPolicyName(buildRoutes({ is: 9000 }, "finance", "unreviewed"), payload)).toBe(
      "finance",
    );
  },
);

test.each(incomparablePayloads)(
  "the payload %j is refused when it would choose between reviewed policies",
  (payload) => {
    expect(() =>
      getRoutedPolicyName(buildRoutes({ over: 500 }, "finance", "support"), payload),
    ).toThrow("/payload/amount");
  },
);
