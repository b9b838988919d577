import { randomUUID } from "node:crypto";
import type { Destination, Observation, Operation } from "../destination.ts";
import { type Address, type Fault, type FaultProxy, startFaultProxy } from "./proxy.ts";

const defaultTimeoutMs = 5000;
const abortGracePeriodMs = 50;

/** A destination under test, and the real server behind it. */
export interface Subject {
  /** The server's address. The suite starts a proxy in front of it. */
  server: Address;
  /** Opens the destination so that it reaches the server through `proxy`. */
  open(proxy: Address): Destination | Promise<Destination>;
  /** An action that the server accepts. `name` is new each time: letters, digits and hyphens. */
  action(name: string): Operation["action"];
  /** An action that the server refuses. */
  refusedAction?(name: string): Operation["action"];
  /** An action that the server starts and does not complete, such as one whose job fails. */
  incompleteAction?(name: string): Operation["action"];
  /** For a destination with jobs: returns once the server has ended every job of the action `name`. */
  finishJobs?(name: string): void | Promise<void>;
  /** How many times the action `name` took effect. Query the server, not the destination. */
  effects(name: string): number | Promise<number>;
  /** Whether the definition states `deduplicatesFor`. */
  deduplicates?: boolean;
  /** The timeout of one call. Defaults to 5,000. */
  timeoutMilliseconds?: number;
}

export interface Check {
  name: string;
  /**
   * Rejects with the contract violation. Optional capabilities that the destination lacks are
   * skipped.
   */
  run(subject: Subject): Promise<void>;
}

/** A new operation, on a newly opened destination, behind a dedicated proxy. */
export interface Fixture {
  proxy: FaultProxy;
  operation: Operation;
  /** The result of a send or, if that is `accepted`, of a poll after the job has ended. */
  send(): Promise<string>;
  /** The result of the send alone. */
  startSend(cancelSignal?: AbortSignal): Promise<string>;
  /** Resolves `accepted` as `send` does, and returns any other `sendResult` unchanged. */
  finishSend(sendResult: string): Promise<string>;
  /** Polls the job of the latest accepted send. */
  poll(destination?: Destination): Promise<string>;
  /** `lookup` and `fence` return undefined if the destination does not implement them. */
  lookup(operation?: Operation): Promise<string | undefined>;
  fence(): Promise<string | undefined>;
  /** Counts after the server has ended its jobs. */
  countEffects(): Promise<number>;
}

export async function withFixture<T>(
  subject: Subject,
  runCheck: (fixture: Fixture, destination: Destination) => Promise<T>,
  createAction = (name: string): Operation["action"] => subject.action(name),
): Promise<T> {
  const name = `conformance-${randomUUID()}`;
  const operation = {
    operationId: randomUUID(),
    reviewId: name,
    action: createAction(name),
    claimedAt: new Date().toISOString(),
  };

  /** Calls the destination as the worker does: an exception or a timeout is `unknown`. */
  async function observeCall(
    callDestination: (signal: AbortSignal) => Promise<Observation<string>> | undefined,
    cancelSignal?: AbortSignal,
  ): Promise<Observation<string> | undefined> {
    const controller = new AbortController();
    const abortCall = (): void => controller.abort();
    const timer = setTimeout(abortCall, subject.timeoutMilliseconds ?? defaultTimeoutMs);
    cancelSignal?.addEventListener("abort", abortCall);
    // The grace period lets the destination report its own timeout, which is then checked too.
    const deadline = new Promise<Observation<string>>((resolve) => {
      controller.signal.onabort = () =>
        setTimeout(resolve, abortGracePeriodMs, { result: "unknown" });
    });
    try {
      return await Promise.race([callDestination(controller.signal), deadline]);
    } catch {
      return { result: "unknown" };
    } finally {
      clearTimeout(timer);
    }
  }

  const proxy = await startFaultProxy(subject.server);
  let openedDestination: Destination | undefined;
  try {
    const destination = await subject.open({ host: proxy.host, port: proxy.port });
    openedDestination = destination;
    let job = "";
    const startSend = async (cancelSignal?: AbortSignal): Promise<string> => {
      const observation = await observeCall(
        (signal) => destination.send(operation, signal),
        cancelSignal,
      );
      job = observation?.job ?? job;
      return `${observation?.result}`;
    };
    const poll = async (poller = destination): Promise<string> =>
      (await observeCall((signal) => poller.poll?.(operation, job, signal)))?.result ?? "missing";
    const finishSend = async (sendResult: string): Promise<string> => {
      if (sendResult !== "accepted") return sendResult;
      if (!subject.finishJobs)
        throw new Error("The send was accepted, so the subject needs finishJobs().");
      await subject.finishJobs(name);
      return poll();
    };
    return await runCheck(
      {
        proxy,
        operation,
        send: async () => finishSend(await startSend()),
        startSend,
        finishSend,
        poll,
        lookup: async (queriedOperation = operation) =>
          (await observeCall((signal) => destination.lookup?.(queriedOperation, signal)))?.result,
        fence: async () =>
          (await observeCall((signal) => destination.fence?.(operation, signal)))?.result,
        async countEffects() {
          await subject.finishJobs?.(name);
          return subject.effects(name);
        },
      },
      destination,
    );
  } finally {
    await proxy.close();
    await openedDestination?.close?.();
  }
}

const maxTurns = 50;

/** Runs one fixture per turn of a send, injecting `fault` into that turn. */
export async function injectFaultAtEachTurn(
  subject: Subject,
  fault: Fault,
  checkResult: (sendResult: string, fixture: Fixture) => Promise<void>,
): Promise<void> {
  for (let skip = 0; skip < maxTurns; skip++) {
    const wasInjected = await withFixture(subject, async (fixture) => {
      const sendController = new AbortController();
      let isInjected = false;
      void fixture.proxy.inject({ ...fault, skip }).then(() => {
        isInjected = true;
        if (fault.kind === "hold") sendController.abort();
      });
      const sendResult = await fixture.startSend(sendController.signal);
      fixture.proxy.clear();
      if (!isInjected) return false;
      await checkResult(await fixture.finishSend(sendResult), fixture).catch((error: Error) => {
        throw new Error(`With ${fault.kind} at turn ${skip + 1} of the send, ${error.message}`);
      });
      return true;
    });
    if (wasInjected) continue;
    if (skip > 0) return;
    throw new Error(
      "The send did not pass through the proxy: open() must use the address it is given.",
    );
  }
  throw new Error(`A send took more than ${maxTurns} turns.`);
}
