import { allowsAwaitedReviews } from "../../domain/config/awaited-reviews.ts";
import {
  addLateSuccess,
  type Hold,
  releaseHold,
  reserveHold,
} from "../../domain/execution/hold.ts";
import type { ReviewChange } from "../../domain/review/change.ts";
import type { ReviewInputs } from "../../domain/review/inputs.ts";
import { listAttempts, type ReviewState } from "../../domain/review/state.ts";
import { lockHead, writeHead } from "../database/heads.ts";
import type { Ledger } from "../ledger.ts";
import { isActionInUse } from "../search/identical-actions.ts";
import { buildClaimableSubject } from "../search/tags.ts";

interface HoldEffects {
  /** The queues that may now admit another review. */
  queues: string[];
  /** The subjects whose dependent reviews must be signaled. */
  subjects: string[];
}

export async function applyHoldChanges(
  ledger: Ledger,
  { state, holdChanges, inputs }: ReviewChange,
  isLocked: boolean,
): Promise<HoldEffects> {
  const effects: HoldEffects = { queues: [], subjects: [] };
  for (const change of holdChanges) {
    const { key } = change;
    if (change.type === "late-success") {
      await updateHold(ledger, key, (hold) => addLateSuccess(hold, change.success), inputs);
      effects.subjects.push(`hold/${key}`);
    } else if (change.type === "release") {
      await updateHold(ledger, key, (hold) => releaseHold(hold, state.id), inputs, { isLocked });
      effects.queues.push(`hold/${key}`);
    } else {
      await updateHold(ledger, key, (hold) => reserveHold(hold, state.id), inputs);
      if (allowsAwaitedReviews(inputs.configuration))
        effects.subjects.push(buildClaimableSubject(key));
    }
  }
  return effects;
}

/** A hold's key is an unsalted hash of the action, so it goes with the last review of that action. */
export async function eraseHolds(ledger: Ledger, state: ReviewState): Promise<void> {
  const keys = [state.holdKeys?.action, ...listAttempts(state).map(({ holds }) => holds?.[0])];
  for (const key of new Set(keys)) {
    if (key && !(await isActionInUse(ledger.db, key)))
      await updateHold(ledger, key, ({ reservations }) => ({ reservations }));
  }
}

/**
 * Atomically replaces the hold `key` with the result of `update`.
 * If `inputs` include the hold, the write is conditional on the value that the rules saw.
 */
async function updateHold(
  ledger: Ledger,
  key: string,
  update: (hold: Hold) => Hold,
  inputs?: ReviewInputs,
  options?: { isLocked: boolean },
): Promise<void> {
  const subject = `hold/${key}` as const;
  const before = inputs?.heads.has(subject)
    ? (inputs.heads.get(subject) as Hold | undefined)
    : await lockHead(ledger, ledger.db, "hold", key);
  const after = update(before ?? {});
  const isEmpty = !after.reservations?.length && !after.lateSuccesses;
  await writeHead(ledger.db, subject, before, isEmpty ? {} : after, options);
  inputs?.heads.set(subject, isEmpty ? undefined : after);
}
