import { createHash } from "node:crypto";

/** Marsaglia's 32-bit xorshift. The seed is hashed, so that adjacent seeds are uncorrelated. */
export class Random {
  #state: number;

  constructor(seed: string) {
    this.#state = createHash("sha256").update(seed).digest().readInt32BE() || 1;
  }

  nextFraction() {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  }

  nextBoolean(probability: number) {
    return this.nextFraction() < probability;
  }

  pickOptional<T>(probability: number, value: T) {
    return this.nextBoolean(probability) ? value : undefined;
  }

  pickOne<const T>(choices: readonly T[]) {
    return choices[Math.floor(this.nextFraction() * choices.length)] as T;
  }

  pickWeighted<Name extends string>(weights: Record<Name, number>) {
    const entries = Object.entries(weights) as [Name, number][];
    let remainingWeight =
      this.nextFraction() * entries.reduce((sum, [, weight]) => sum + weight, 0);
    for (const [name, weight] of entries) {
      remainingWeight -= weight;
      if (remainingWeight < 0) return name;
    }
    throw new Error(`Expected a positive total in weights ${JSON.stringify(weights)}.`);
  }
}
