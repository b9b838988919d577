import assert from "node:assert/strict";
import { createFinalConfiguration, principals } from "./configuration.ts";
import type { Destination } from "./destination.ts";
import type { ReviewDriver } from "./review-driver.ts";
import type { Service } from "./service.ts";

export interface ScenarioContext {
  service: Service;
  destination: Destination;
  getDriver(reviewId: string): ReviewDriver;
  /** Signals a signed approval by the reviewer who holds `role`. */
  signalApproval(reviewId: string, role: string): Promise<void>;
}

/** `expectedState` is `status/execution/round` at the time of the freeze. */
type Scenario = [
  reviewId: string,
  expectedState: string,
  run: (review: ReviewDriver, context: ScenarioContext) => Promise<unknown>,
];

const minuteMs = 60_000;
const hourMs = 60 * minuteMs;
const appliedWithoutResponse = { applies: true, response: "disconnect" } as const;
const lostRequest = { applies: false, response: "disconnect" } as const;
const refusal = { applies: false, response: "refuse" } as const;

/** These advance the shared clock, so they run before any review that has a deadline or a lease. */
const elapsedTimeScenarios: Scenario[] = [
  [
    "expired",
    "expired/none/1",
    async (review, { service }) => {
      await review.proposeAction("expiring");
      service.advanceClock(hourMs);
      await review.advanceReview();
    },
  ],
  [
    "escalated",
    "pending/none/1",
    async (review, { service }) => {
      await review.proposeAction("escalating");
      service.advanceClock(hourMs);
      await review.advanceReview();
    },
  ],
  [
    "approval-lapsed",
    "pending/none/1",
    async (review, { service }) => {
      await review.proposeAction("lapsing");
      await review.submitDecision("facts");
      service.advanceClock(hourMs);
      await review.advanceReview();
    },
  ],
  [
    "unknown-lease-expired",
    "approved/unknown/1",
    async (review, { service }) => {
      await review.proposeAndApprove("caller");
      await review.claimAction();
      service.advanceClock(5 * minuteMs);
      await review.advanceReview();
    },
  ],
];

/** These start under the initial configuration. The last one applies the final configuration. */
const configurationScenarios: Scenario[] = [
  [
    "older-configuration",
    "pending/none/1",
    async (review) => {
      await review.writeContext();
      await review.proposeAndApprove("context-required");
    },
  ],
  [
    "stale-requirement-added",
    "stale/none/1",
    (review) => review.proposeAndApprove("requirement-added"),
  ],
  ["stale-policy-changed", "stale/none/1", (review) => review.proposeAndApprove("policy-changed")],
  [
    "change-noted-policy",
    "approved/unknown/1",
    async (review, { service, getDriver }) => {
      await review.proposeAndApprove("policy-changed");
      await review.publishAction(appliedWithoutResponse);
      await service.admin.admin.applyConfiguration(createFinalConfiguration());
      await review.advanceReview();
      await getDriver("stale-requirement-added").advanceReview();
    },
  ],
];

const decisionScenarios: Scenario[] = [
  [
    "pending",
    "pending/none/1",
    (review) =>
      review.proposeAction("two-roles", {
        title: "Spring concert in Zürich",
        description: "First line\nSecond line",
        labels: { team: "events" },
        attachments: [
          { name: "poster.png", url: "https://files.invalid/poster.png", sha256: "0".repeat(64) },
        ],
      }),
  ],
  [
    "partial-approval",
    "pending/none/1",
    async (review) => {
      await review.proposeWithContext("two-roles");
      await review.submitDecision("facts", "approve", { reason: "Matches the schedule." });
    },
  ],
  [
    "question",
    "pending/none/1",
    async (review) => {
      await review.proposeAction();
      await review.submitDecision("facts", "ask", { reason: "Which room?" });
      await review.proposer.comment(review.id, { text: "The East Room." });
    },
  ],
  ["second-stage", "pending/none/1", (review) => review.proposeAndApprove("staged")],
  ["approval-unexpired", "pending/none/1", (review) => review.proposeAndApprove("lapsing")],
  [
    "approval-retracted",
    "pending/none/1",
    async (review) => {
      await review.proposeAndApprove();
      await review.submitDecision("facts", "retract");
    },
  ],
  [
    "approval-revoked",
    "pending/none/1",
    async (review, { service }) => {
      const sender = "former-reviewer";
      await review.proposeAction();
      await review.submitDecision("facts", "approve", { sender });
      await service.admin.admin.putPrincipal(sender, { ...principals[sender], roles: [] });
      await review.advanceReview();
    },
  ],
  [
    "relayed-decision",
    "pending/none/1",
    async (review) => {
      await review.proposeAction("quorum");
      await review.submitDecision("facts", "approve", {
        sender: "relay",
        onBehalfOf: "chat:facts",
      });
    },
  ],
  [
    "signed-decisions",
    "approved/none/1",
    async (review, { signalApproval }) => {
      await review.proposeAction("two-roles");
      await signalApproval(review.id, "facts");
      await signalApproval(review.id, "copy");
    },
  ],
  [
    "automated-decision",
    "pending/none/1",
    async (review) => {
      await review.proposeAction("two-roles");
      await review.submitDecision("copy", "approve", { sender: "checker" });
    },
  ],
  [
    "rejected",
    "rejected/none/1",
    async (review) => {
      await review.proposeAction();
      await review.submitDecision("facts", "reject", { reason: "The start time is wrong." });
    },
  ],
  [
    "answered",
    "answered/none/1",
    async (review) => {
      await review.proposeAction();
      await review.submitDecision("facts", "answer", { reason: "It is listed already." });
    },
  ],
  [
    "withdrawn",
    "withdrawn/none/1",
    async (review) => {
      await review.proposeAction();
      await review.proposer.withdraw(review.id, { reason: "The event is cancelled." });
    },
  ],
];

const roundScenarios: Scenario[] = [
  [
    "stale-facts-changed",
    "stale/none/1",
    async (review) => {
      await review.proposeWithContext();
      await review.submitDecision("facts");
      await review.writeContext({ start: "15:00" });
    },
  ],
  [
    "stale-context-deleted",
    "stale/none/1",
    async (review) => {
      await review.proposeWithContext();
      await review.deleteContext();
      await review.advanceReview();
    },
  ],
  [
    "reopened-late-decision",
    "pending/none/2",
    async (review) => {
      const { digest } = await review.proposeWithContext("two-roles");
      await review.submitDecision("facts");
      await review.writeContext({ start: "15:00" });
      await review.advanceReview();
      await review.submitLateDecision("copy", "stale", { digest });
    },
  ],
  [
    "field-dependency",
    "pending/none/1",
    async (review) => {
      await review.proposeWithContext("two-roles", ["/start"]);
      await review.submitDecision("facts");
      await review.writeContext({ room: "West Room" });
      await review.advanceReview();
    },
  ],
  [
    "revised",
    "pending/none/2",
    async (review) => {
      await review.proposeAndApprove();
      await review.reviseText();
    },
  ],
  [
    "carried-scope",
    "pending/none/2",
    async (review) => {
      await review.proposeAndApprove("scoped");
      await review.reviseText();
    },
  ],
  [
    "carried-latest-change",
    "pending/none/2",
    async (review) => {
      await review.proposeAndApprove("latest-change");
      await review.reviseText();
    },
  ],
];

const executionScenarios: Scenario[] = [
  ["approved-unsent", "approved/none/1", (review) => review.proposeAndApprove()],
  ["approved-claimable", "approved/none/1", (review) => review.proposeAndApprove("caller")],
  [
    "approved-not-before",
    "approved/none/1",
    async (review, { service }) => {
      const notBefore = new Date(Date.parse(service.getTime()) + 30 * minuteMs).toISOString();
      await review.proposeAndApprove("one-role", { notBefore });
      await review.advanceReview();
    },
  ],
  [
    "running-lease",
    "approved/running/1",
    async (review) => {
      await review.proposeAndApprove("caller");
      await review.claimAction();
    },
  ],
  [
    "running-backoff",
    "approved/running/1",
    async (review, { destination }) => {
      await review.proposeAndApprove("interrupted");
      destination.state.acceptsConnections = false;
      await review.publishAction();
      destination.state.acceptsConnections = true;
    },
  ],
  [
    "change-noted-facts",
    "approved/running/1",
    async (review) => {
      await review.proposeWithContext("caller");
      await review.submitDecision("facts");
      await review.claimAction();
      await review.writeContext({ start: "15:00" });
      await review.advanceReview();
    },
  ],
  [
    "unknown-unreconciled",
    "approved/unknown/1",
    async (review) => {
      await review.proposeAndApprove();
      await review.publishAction(appliedWithoutResponse);
    },
  ],
  [
    "unknown-reconciled",
    "approved/unknown/1",
    async (review) => {
      await review.proposeAndApprove();
      await review.publishAction(lostRequest);
      await review.reconcileOutcome();
    },
  ],
  [
    "unknown-needs-operator",
    "approved/unknown/1",
    async (review) => {
      await review.proposeAndApprove("send-only");
      await review.publishAction(appliedWithoutResponse);
    },
  ],
  [
    "unknown-resendable",
    "approved/unknown/1",
    async (review) => {
      await review.proposeAndApprove("deduplicating");
      await review.publishAction(lostRequest);
      await review.reconcileOutcome();
    },
  ],
  [
    "failed",
    "approved/failed/1",
    async (review) => {
      await review.proposeAndApprove();
      await review.publishAction(refusal);
    },
  ],
  [
    "retried",
    "approved/none/1",
    async (review) => {
      await review.proposeAndApprove();
      await review.publishAction(refusal);
      await review.operator.retry(review.id, { reason: "The destination is repaired." });
    },
  ],
  [
    "succeeded",
    "approved/succeeded/1",
    async (review) => {
      await review.proposeAndApprove("caller");
      const { operationId } = await review.claimAction();
      const evidence = { exitCode: 0 };
      await review.proposer.report(review.id, { operationId, status: "succeeded", evidence });
    },
  ],
  [
    "incomplete",
    "approved/incomplete/1",
    async (review) => {
      await review.proposeAndApprove("caller");
      const { operationId } = await review.claimAction();
      await review.proposer.report(review.id, { operationId, status: "incomplete" });
    },
  ],
  ["within-budget", "approved/none/1", (review) => review.proposeAction("budgeted")],
  ["over-budget", "pending/none/1", (review) => review.proposeAction("budgeted")],
  ["excluded-reviewer", "pending/none/1", (review) => review.proposeAction("assigned")],
  [
    "overridden",
    "approved/none/1",
    async (review, { service }) => {
      const { digest } = await review.proposeAction("overridable");
      await service
        .getClient("lead-reviewer")
        .override(review.id, { digest, reason: "An outage." });
    },
  ],
  [
    "replied",
    "approved/succeeded/1",
    async (review, { service }) => {
      await review.proposeAndApprove("replying", { replyTo: { workflowId: "order/1" } });
      await review.publishAction();
      await service.sendReply(review.id);
    },
  ],
  [
    "reply-pending",
    "rejected/none/1",
    async (review) => {
      await review.proposeAction("replying", { replyTo: { workflowId: "order/2" } });
      await review.submitDecision("facts", "reject");
    },
  ],
  [
    "erased",
    "approved/succeeded/1",
    async (review, { service }) => {
      await review.proposeAction("unreviewed");
      await review.publishAction();
      await service.admin.erase(review.id);
    },
  ],
  [
    "superseded",
    "withdrawn/succeeded/2",
    async (review) => {
      await review.proposeAndApprove("send-only");
      const { operationId } = await review.publishAction(appliedWithoutResponse);
      await review.operator.settle(review.id, { status: "failed", evidence: "Not listed." });
      await review.reviseText();
      const evidence = "Listed after a delay.";
      await review.operator.settle(review.id, { operationId, status: "succeeded", evidence });
    },
  ],
];

/** Each of these proposes an action on the target of an earlier review. */
const holdScenarios: Scenario[] = [
  [
    "held-identical-action",
    "approved/none/1",
    async (review) => {
      await review.proposeAndApprove("one-role", { target: "unknown-reconciled" });
      await review.advanceReview();
    },
  ],
  [
    "exclusive-holder",
    "approved/unknown/1",
    async (review) => {
      await review.proposeAndApprove("exclusive");
      await review.publishAction(appliedWithoutResponse);
    },
  ],
  [
    "held-exclusive-target",
    "approved/none/1",
    async (review) => {
      await review.proposeAndApprove("exclusive", { target: "exclusive-holder", payload: {} });
      await review.advanceReview();
    },
  ],
  [
    "settled",
    "approved/succeeded/1",
    async (review) => {
      await review.proposeAndApprove("send-only");
      await review.publishAction(appliedWithoutResponse);
    },
  ],
  [
    "reopened-late-success",
    "pending/none/2",
    async (review) => {
      await review.proposeAndApprove("send-only", { target: "settled" });
      await review.operator.settle("settled", { status: "succeeded", evidence: "It is listed." });
      await review.advanceReview();
    },
  ],
];

const finalScenarios: Scenario[] = [
  // Leaves a failed webhook delivery, an unsent Slack message and an event that no channel has read.
  [
    "notification-pending",
    "pending/none/1",
    async (review, { service, destination }) => {
      await review.proposeAction("notifying");
      await service.collectNotifications();
      destination.state.acceptsNotifications = false;
      await assert.rejects(service.sendNotifications("webhook"), { type: "Undelivered" });
      await review.submitDecision("facts");
    },
  ],
  // Last, because the send's timeout runs in real time and must not elapse before the freeze.
  [
    "running-in-flight",
    "approved/running/1",
    async (review) => {
      await review.proposeAndApprove();
      await review.startHangingSend(true);
    },
  ],
];

/** One review for each kind of stored state, in the order in which they run. */
export const scenarios: Scenario[] = [
  ...elapsedTimeScenarios,
  ...configurationScenarios,
  ...decisionScenarios,
  ...roundScenarios,
  ...executionScenarios,
  ...holdScenarios,
  ...finalScenarios,
];
