import {
  CancellationScope,
  condition,
  defineSignal,
  isCancellation,
  setHandler,
  sleep,
} from "@temporalio/workflow";
import { signalNames } from "./messages.ts";

/** Waits for one review's result, in a user's workflow or in the one that backs a Nexus operation. */
export interface ResultWaiter<Result> {
  id: string;
  isSignaled: boolean;
  /** Returns undefined until there is a result. */
  collect(): Promise<Result | undefined>;
}

const maxBackoffMs = 600_000;

/** A signal has one handler, which serves all of `waiters`. */
export function handleResultSignals(waiters: Iterable<ResultWaiter<unknown>>): void {
  setHandler(
    defineSignal<[{ reviewId?: unknown } | undefined]>(signalNames.result),
    (message) => {
      for (const waiter of waiters) waiter.isSignaled ||= waiter.id === message?.reviewId;
    },
    {
      description:
        "Notifies the workflow that review `reviewId` has changed. The result itself is read from Countersign.",
    },
  );
}

/** Anyone can signal, so each read without a result doubles the minimum delay before the next. */
export async function waitForResult<Result>(waiter: ResultWaiter<Result>): Promise<Result> {
  for (let backoffMs = 125; ; backoffMs = Math.min(2 * backoffMs, maxBackoffMs)) {
    waiter.isSignaled = false;
    const result = await waiter.collect();
    if (result) return result;

    const nextReadAtMs = Date.now() + backoffMs;
    await condition(() => waiter.isSignaled);
    if (Date.now() < nextReadAtMs)
      await sleep(nextReadAtMs - Date.now(), {
        summary: `Pause before reading ${waiter.id} again`,
      });
  }
}

/** Runs `wait`. On cancellation it withdraws the review; if `withdraw` says that it is too late, it runs `wait` again to its end. */
export async function withdrawOnCancellation<Result>(
  withdraw: () => Promise<boolean>,
  wait: () => Promise<Result>,
): Promise<Result> {
  try {
    return await wait();
  } catch (error) {
    if (!isCancellation(error)) throw error;
    return CancellationScope.nonCancellable(async () => {
      if (await withdraw()) throw error;
      return wait();
    });
  }
}
