interface Permits {
  heldCount: number;
  /** In arrival order. Each function grants a permit. */
  waiters: Set<() => void>;
}

/** Limits the concurrent tasks of one process for each key, and starts them in arrival order. */
export class KeyedSemaphore {
  readonly #permitsByKey = new Map<string, Permits>();

  /** Resolves once fewer than `limit` permits of `key` are held, or regardless once `signal` aborts. */
  async acquire(key: string, limit: number, signal: AbortSignal): Promise<Disposable> {
    const permits = this.#permitsByKey.getOrInsert(key, { heldCount: 0, waiters: new Set() });
    const { promise, resolve } = Promise.withResolvers<void>();
    const grantPermit = (): void => {
      permits.heldCount += 1;
      permits.waiters.delete(grantPermit);
      signal.removeEventListener("abort", grantPermit);
      resolve();
    };
    if (permits.heldCount < limit || signal.aborted) grantPermit();
    else {
      permits.waiters.add(grantPermit);
      signal.addEventListener("abort", grantPermit);
    }
    await promise;
    return {
      [Symbol.dispose]: () => {
        permits.heldCount -= 1;
        if (permits.heldCount < limit) permits.waiters.values().next().value?.();
        if (permits.heldCount === 0) this.#permitsByKey.delete(key);
      },
    };
  }
}
