import { allHandlersFinished, CancellationScope, condition, sleep } from "@temporalio/workflow";
import { type DecideResult, maxSignatureLength, type Timer } from "./messages.ts";

/** Untrusted: a sender may pass any values. */
export type SignalArguments = (
  | Partial<Record<"jws" | "publishWithin" | "progress", unknown>>
  | undefined
)[];

/** A forged `publishWithin` must not stall a review. Outside this range, the ledger gives the timeout. */
const minHintTimeoutMs = 2000;
const maxHintTimeoutMs = 120_000;

/** The signals and Updates that have arrived and are not yet recorded. Signal handlers never throw. */
export class SignalBuffer {
  #hasPendingSignals = false;
  #publishWithin: unknown;
  /** The latest signal's, unless any pending signal had none. */
  #progressHint: unknown;
  #timer: { at?: string; scope: CancellationScope; ended: Promise<void> } | undefined;
  readonly #signedDecisions = new Set<string>();
  /** By JWS, until `record` has returned its result. */
  readonly #pendingUpdates = new Map<string, PromiseWithResolvers<DecideResult>>();

  /** Handles a signal that only prompts the workflow to read the ledger. */
  readonly addWakeUp = (...args: SignalArguments): void => {
    const mustRecord = this.#hasPendingSignals && this.#progressHint === undefined;
    this.#progressHint = mustRecord ? undefined : args.at(-1)?.progress;
    this.#hasPendingSignals = true;
    this.#publishWithin = args.at(-1)?.publishWithin ?? this.#publishWithin;
  };

  /** Handles `decision`, whose first argument may be a JWS or `{ jws }`. */
  readonly addDecision = (...args: SignalArguments): void => {
    const jws = findSignature(args);
    if (jws !== undefined) this.#signedDecisions.add(jws);
    this.addWakeUp(...args);
  };

  /** Handles the Update `decide`, which is `decision` with a result. */
  readonly awaitDecision = async (...args: SignalArguments): Promise<DecideResult> => {
    this.addDecision(...args);
    const jws = findSignature(args);
    if (jws === undefined) {
      const why = `The argument must be {"jws": "…"} or a JWS, of at most ${maxSignatureLength} characters.`;
      return { counted: false, code: "unauthenticated", why };
    }
    return this.#pendingUpdates.getOrInsertComputed(jws, () => Promise.withResolvers()).promise;
  };

  hasPendingSignals(): boolean {
    return this.#hasPendingSignals;
  }

  /** Resolves when a signal is pending, or when `timer` fires. A running timer for the same time is kept. */
  async waitForSignal(timer?: Timer): Promise<void> {
    if (this.#timer && this.#timer.at !== timer?.at) await this.cancelTimer();
    if (timer && !this.#timer) {
      const summary = `Until ${timer.reason}${timer.at ? `, at ${timer.at}` : ""}`;
      const scope = new CancellationScope();
      const ended = scope
        .run(() => sleep(timer.ms, { summary }))
        .then(
          () => this.addWakeUp(),
          () => {},
        );
      this.#timer = { at: timer.at, scope, ended };
    }
    await condition(() => this.#hasPendingSignals);
  }

  async cancelTimer(): Promise<void> {
    this.#timer?.scope.cancel();
    await this.#timer?.ended;
    this.#timer = undefined;
  }

  /** Empties the buffer, and returns its signed decisions in arrival order. */
  drain(): string[] {
    const signedDecisions = [...this.#signedDecisions];
    this.#signedDecisions.clear();
    this.#hasPendingSignals = false;
    this.#publishWithin = undefined;
    this.#progressHint = undefined;
    return signedDecisions;
  }

  /** The unchecked progress hint, if the buffer has no decision to record and no publish hint. */
  peekProgressHint(): unknown {
    const hasOtherWork = this.#signedDecisions.size > 0 || this.#publishWithin !== undefined;
    return hasOtherWork ? undefined : this.#progressHint;
  }

  /** Given a valid `publishWithin` and no decision to record, empties the buffer and returns it. */
  takePublishHint(): number | undefined {
    const timeoutMs = typeof this.#publishWithin === "number" ? this.#publishWithin : 0;
    const isOutOfRange = timeoutMs < minHintTimeoutMs || timeoutMs > maxHintTimeoutMs;
    if (this.#signedDecisions.size > 0 || isOutOfRange) return undefined;
    this.drain();
    return timeoutMs;
  }

  /** Answers the Updates that carried `signedDecisions`, each with the result at the same index. */
  resolveUpdates(signedDecisions: string[], results: DecideResult[]): void {
    for (const [index, result] of results.entries()) {
      const jws = signedDecisions[index] as string;
      this.#pendingUpdates.get(jws)?.resolve(result);
      this.#pendingUpdates.delete(jws);
    }
  }

  rejectUpdates(failure: Error): Promise<void> {
    for (const { reject } of this.#pendingUpdates.values()) reject(failure);
    this.#pendingUpdates.clear();
    return waitForUpdateHandlers();
  }
}

/** Lets the handlers of answered Updates return. With none unanswered, it ends within this task. */
export async function waitForUpdateHandlers(): Promise<void> {
  // The SDK records a stack trace for each promise, which is half of a workflow task's CPU time.
  if (allHandlersFinished()) return;
  await CancellationScope.nonCancellable(() => condition(allHandlersFinished));
}

function findSignature([payload]: SignalArguments): string | undefined {
  const jws = typeof payload === "string" ? payload : payload?.jws;
  return typeof jws === "string" && jws.length <= maxSignatureLength ? jws : undefined;
}
