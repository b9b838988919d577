import type { Configuration } from "../config/configuration.ts";
import type { SlackAppChannel } from "../config/notifications.ts";
import { matchesAnyPattern } from "../patterns.ts";
import type { Principal } from "../principal.ts";
import type { ReviewState } from "../review/state.ts";
import { getOwnValue } from "../values.ts";
import { assertAllowed } from "./access.ts";

export function getSlackAlias(userId: string): string {
  return `slack:${userId}`;
}

/** Lists users' IDs only, since Slack would also accept a channel as the recipient of a message. */
export function listSlackUserIds({ kind, aliases }: Principal): string[] {
  const names = kind === "human" ? aliases : [];
  return names.flatMap((alias) => /^slack:([UW][A-Z0-9]+)$/.exec(alias)?.[1] ?? []);
}

export function findSlackApp({ notifications }: Configuration): SlackAppChannel | undefined {
  return Object.values(notifications?.channels ?? {}).find(({ type }) => type === "slack-app") as
    | SlackAppChannel
    | undefined;
}

/** Reads the current configuration, so that a change applies at once to the rounds that are open. */
export function allowsSlackDecisions(
  { round }: ReviewState,
  configuration: Configuration,
): boolean {
  const app = findSlackApp(configuration);
  return (
    app !== undefined &&
    matchesAnyPattern(app.operations ?? ["*"], round.operation) &&
    getOwnValue(configuration.policies, round.policy.name)?.slackDecisions === true
  );
}

/** Checked inside the transaction, so that a decision is ordered with the removal of an alias. */
export function assertSlackDecisionAllowed(
  state: ReviewState,
  principal: Principal,
  userId: string,
  configuration: Configuration,
): void {
  assertAllowed(
    listSlackUserIds(principal).includes(userId),
    `${principal.id} is not a person with the alias ${getSlackAlias(userId)}.`,
  );
  assertAllowed(
    allowsSlackDecisions(state, configuration),
    "This review takes no decisions in Slack. Decide in the inbox.",
  );
}
