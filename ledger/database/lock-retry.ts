import { setTimeout as sleep } from "node:timers/promises";

/** Exceeds `idle_in_transaction_session_timeout`, after which a frozen process loses its locks. */
export const lockWaitTimeoutMs = 40_000;
const maxBackoffMs = 2000;

/**
 * Runs `transaction` again after PostgreSQL's `lock_timeout`. It holds no connection between
 * attempts, so the writes that wait for one lock cannot exhaust the pool.
 */
export async function retryOnLockTimeout<T>(transaction: () => Promise<T>): Promise<T> {
  const deadline = performance.now() + lockWaitTimeoutMs;
  for (let attempt = 1; ; attempt += 1) {
    try {
      return await transaction();
    } catch (error) {
      if ((error as { code?: unknown }).code !== "55P03" || performance.now() > deadline)
        throw error;
      await sleep(Math.random() * Math.min(maxBackoffMs, 25 * 2 ** attempt));
    }
  }
}
