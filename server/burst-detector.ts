/** A leaky bucket for each destination: it drains 10 proposals a second. */
const drainedPerMs = 0.01;
const burstThreshold = 20;
/** Bounds how long a burst is remembered. */
const maxLevel = 100;

/** Tells the destinations that receive a burst of proposals from those that receive few. */
export class BurstDetector {
  readonly #buckets = new Map<string, { level: number; updatedAtMs: number }>();

  /** Counts a proposal for `destination`, and returns whether it is part of a burst. */
  addProposal(destination: string, nowMs: number): boolean {
    const bucket = this.#buckets.getOrInsert(destination, { level: 0, updatedAtMs: nowMs });
    const drainedLevel = Math.max(0, bucket.level - (nowMs - bucket.updatedAtMs) * drainedPerMs);
    bucket.level = Math.min(drainedLevel + 1, maxLevel);
    bucket.updatedAtMs = nowMs;
    return bucket.level > burstThreshold;
  }
}
