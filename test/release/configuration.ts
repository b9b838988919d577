/** The origin in every stored destination URL. `startService` maps it to the test server. */
export const configuredOrigin = "http://destination.invalid";

export const principals = {
  proposer: { kind: "agent", proposes: ["*"], writesContexts: ["*"] },
  "facts-reviewer": { kind: "human", roles: ["facts"], aliases: ["chat:facts"] },
  "copy-reviewer": { kind: "human", roles: ["copy"] },
  "lead-reviewer": { kind: "human", roles: ["lead"] },
  "former-reviewer": { kind: "human", roles: ["facts"], reads: ["*"] },
  checker: { kind: "service", roles: ["copy"] },
  relay: { kind: "service", relaysFor: ["*"] },
  operator: { kind: "human", operates: ["*"] },
} as const;

const oneRole = { rule: "first", roles: ["facts"] };
const twoRoles = { rule: "everyone", roles: ["facts", "copy"] };

const policies = {
  "one-role": oneRole,
  "two-roles": twoRoles,
  unreviewed: { rule: "none" },
  quorum: { rule: "quorum", roles: ["facts", "copy", "lead"], need: 2 },
  staged: { stages: [oneRole, { rule: "first", roles: ["copy"] }] },
  escalating: { ...oneRole, escalate: { after: "1h", to: "lead" } },
  expiring: { ...oneRole, decideWithin: "1h" },
  lapsing: { ...twoRoles, approvalLasts: "1h" },
  scoped: { ...twoRoles, carry: { facts: { fields: ["/start"] }, copy: { fields: ["/text"] } } },
  assigned: { rule: "first", roles: ["facts"], excludedReviewers: "'former-reviewer'" },
  overridable: { ...twoRoles, override: { roles: ["lead"] } },
  "latest-change": { ...twoRoles, carry: "latest-change" },
};

const sendOnly = {
  type: "http",
  url: `${configuredOrigin}/listings/{reviewId}`,
  headers: { authorization: "Bearer ${DESTINATION_TOKEN}" },
  timeout: "30s",
  backoff: "1m",
  // Approved reviews that are left unsent each keep a slot.
  concurrency: 100,
};
const matchStatus = (status: string) => ({ "/id": "{operationId}", "/status": status });

const destinations = {
  site: {
    ...sendOnly,
    lookup: {
      url: `${configuredOrigin}/operations/{operationId}`,
      match: matchStatus("applied"),
      absent: matchStatus("absent"),
    },
    fence: { url: `${configuredOrigin}/fences/{operationId}`, match: matchStatus("fenced") },
    fenceAfter: "5m",
  },
  "send-only": sendOnly,
  // A refused connection opens the destination's circuit breaker, which must not hold up other reviews.
  interrupted: sendOnly,
  deduplicating: { ...sendOnly, deduplicatesFor: "24h" },
  caller: { type: "caller", lease: "5m" },
};

const publish = { policy: "one-role", destination: "site", contexts: ["schedule:*"] };

/** Returns the first configuration that the ledger receives. */
export function createInitialConfiguration(): any {
  const operationsByPolicy = Object.keys(policies).map((policy) => [
    policy,
    { ...publish, policy },
  ]);
  const operationsByDestination = ["send-only", "interrupted", "deduplicating", "caller"].map(
    (destination) => [destination, { ...publish, destination }],
  );
  return {
    policies,
    destinations,
    operations: {
      ...Object.fromEntries([...operationsByPolicy, ...operationsByDestination]),
      exclusive: { ...publish, exclusive: true },
      replying: { ...publish, replyTo: ["order/*"] },
      notifying: { ...publish, policy: "two-roles" },
      // The requirement has no `reason`, so the packet holds the release's default sentence.
      "context-required": { ...publish, policy: "two-roles", requires: ["schedule:{target}"] },
      budgeted: {
        ...publish,
        policy: [
          {
            when: "payload.start == '14:00'",
            budget: { limit: 1, period: "24h" },
            use: "unreviewed",
          },
          { use: "one-role" },
        ],
      },
      "requirement-added": publish,
      "policy-changed": publish,
    },
    notifications: {
      channels: {
        webhook: {
          type: "webhook",
          url: "${WEBHOOK_URL}",
          signingSecret: "${WEBHOOK_SECRET}",
          operations: ["notifying"],
        },
        slack: { type: "slack", url: "${SLACK_URL}", operations: ["notifying"] },
      },
    },
  };
}

/** Returns the configuration that is current when the ledger is frozen. */
export function createFinalConfiguration(): any {
  const configuration = createInitialConfiguration();
  const { operations } = configuration;
  // Changes the operation's definition, but not the policy, destination or required contexts.
  operations["context-required"].contexts = ["schedule:*", "venue:*"];
  operations["requirement-added"] = { ...publish, requires: ["schedule:{target}"] };
  operations["policy-changed"] = { ...publish, policy: "two-roles" };
  return configuration;
}
