import { setTimeout as sleep } from "node:timers/promises";
import { Problem } from "../domain/problem.ts";
import { advanceRestoreMark, type RestoreMark } from "../ledger/index.ts";
import type { Services } from "../server/services.ts";
import { readStoredMark, writeStoredMark } from "./restore-mark-store.ts";

const intervalMs = 1000;
/** An older check may precede a failover. */
const maxCheckAgeMs = 2 * intervalMs;

type GuardServices = Pick<Services, "ledger" | "temporal" | "log">;

/**
 * Detects a restored ledger by two marks. The one in Temporal outlives this process, and the one in
 * memory covers a failover under it.
 */
export class RestoreGuard {
  readonly #services: GuardServices;
  readonly #controller = new AbortController();
  #loop: Promise<void> | undefined;
  #localMark: RestoreMark | undefined;
  #storedMark: RestoreMark | undefined;
  #checkedAt = -Infinity;
  #firstCheck: Promise<unknown> | undefined;
  #isPaused = false;

  constructor(services: GuardServices) {
    this.#services = services;
  }

  start(): void {
    this.#loop = this.#runPeriodically();
  }

  /** Must precede each claim and send. It makes no query while the periodic check is current. */
  async ensureChecked(): Promise<void> {
    await this.#ensureFirstCheck();
    if (performance.now() - this.#checkedAt > maxCheckAgeMs) await this.#checkLocalMark();
  }

  /** Stores the final mark, unless the last check failed. */
  async stop(): Promise<void> {
    this.#controller.abort();
    await this.#loop;
  }

  async #runPeriodically(): Promise<void> {
    const { signal } = this.#controller;
    let isFailing = false;
    do {
      try {
        await this.#ensureFirstCheck();
        await this.#synchronizeMarks();
        isFailing = false;
      } catch (error) {
        if (!isFailing && !signal.aborted)
          this.#services.log.warn({ err: error }, "Could not check for a restored ledger");
        isFailing = true;
      }
    } while (await sleep(intervalMs, true, { signal }).catch(() => false));
    if (!isFailing) await this.#synchronizeMarks().catch(() => {});
  }

  #ensureFirstCheck(): Promise<unknown> {
    this.#firstCheck ??= this.#checkStoredMark().catch((error: Error) => {
      this.#firstCheck = undefined;
      throw new Problem(
        "unavailable",
        `Nothing is claimed or sent until the ledger has been compared with its restore mark in Temporal: ${error.message}.`,
      );
    });
    return this.#firstCheck;
  }

  /** Calls Temporal only if the ledger has a new event or epoch. */
  async #synchronizeMarks(): Promise<void> {
    await this.#checkLocalMark();
    if (this.#isPaused || isSameMark(this.#localMark, this.#storedMark)) return;
    const { stored, current } = await this.#checkStoredMark();
    if (current && !isSameMark(current, stored)) {
      const { temporal, ledger } = this.#services;
      await writeStoredMark(await temporal, ledger.id, current);
    }
    this.#storedMark = current;
  }

  async #checkLocalMark(): Promise<void> {
    const startedAt = performance.now();
    this.#localMark = (await this.#advanceMark(this.#localMark)) ?? this.#localMark;
    this.#checkedAt = startedAt;
  }

  async #checkStoredMark(): Promise<{ stored?: RestoreMark; current?: RestoreMark }> {
    const { temporal, ledger } = this.#services;
    const stored = await readStoredMark(await temporal, ledger.id);
    return { stored, current: await this.#advanceMark(stored) };
  }

  async #advanceMark(previous: RestoreMark | undefined): Promise<RestoreMark | undefined> {
    const mark = await advanceRestoreMark(this.#services.ledger, previous);
    if (!mark && !this.#isPaused) {
      this.#services.log.error(
        "The ledger was restored, and has lost committed events. Nothing is claimed or sent until `countersign after-restore --halt` has run",
      );
    }
    this.#isPaused = !mark;
    return mark;
  }
}

function isSameMark(first?: RestoreMark, second?: RestoreMark): boolean {
  return first?.hash === second?.hash && first?.epochs.at(-1) === second?.epochs.at(-1);
}
