import { toRedactedFailure } from "./failures.ts";
import { signalDependentReviews } from "./fan-out.ts";
import { collectResult, withdrawAwaitedReview } from "./nexus.ts";
import { deliverNotifications } from "./notifications/delivery.ts";
import { pollJob } from "./poll.ts";
import { publishAction } from "./publish.ts";
import { reconcileOutcome } from "./reconcile.ts";
import { recordSignals } from "./record.ts";
import { sendResultSignal } from "./reply.ts";
import type { Services } from "./services.ts";
import { signalOverdueReviews } from "./wake-ups.ts";

/** The keys are the registered activity names. Workflow histories store them, so they cannot change. */
const activities = {
  record: recordSignals,
  publish: publishAction,
  poll: pollJob,
  reconcile: reconcileOutcome,
  reply: sendResultSignal,
  collectResult,
  withdrawAwaited: withdrawAwaitedReview,
  notify: deliverNotifications,
  tellWatchers: signalDependentReviews,
  wakeOverdue: signalOverdueReviews,
};

export type Activities = {
  [Name in keyof typeof activities]: (typeof activities)[Name] extends (
    services: Services,
    ...args: infer Args
  ) => infer Result
    ? (...args: Args) => Result
    : never;
};

export function createActivities(services: Services): Activities {
  const boundEntries = Object.entries(activities).map(([name, activity]) => [
    name,
    (...args: unknown[]) =>
      (activity as (services: Services, ...args: unknown[]) => Promise<unknown>)(
        services,
        ...args,
      ).catch((error) => {
        throw toRedactedFailure(services.log, name, error);
      }),
  ]);
  return Object.fromEntries(boundEntries);
}
