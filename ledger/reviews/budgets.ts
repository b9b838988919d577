import {
  type BudgetUsage,
  diffReservations,
  releaseBudget,
  reserveBudget,
} from "../../domain/policy/budget.ts";
import type { ReviewChange } from "../../domain/review/change.ts";
import { getHead } from "../../domain/review/inputs.ts";
import type { ReviewState } from "../../domain/review/state.ts";
import { lockHead, writeHead } from "../database/heads.ts";
import type { Ledger } from "../ledger.ts";

/**
 * Stores the reservations and releases of `change`. A write is conditional on the usage that the
 * rules saw, so concurrent rounds cannot exceed a limit. Without a budget, it runs no query.
 */
export async function applyBudgetChanges(
  ledger: Ledger,
  before: ReviewState | undefined,
  { state, inputs }: ReviewChange,
): Promise<void> {
  const { released, reserved } = diffReservations(before, state);
  for (const key of new Set([...released, ...reserved].map(({ key }) => key).sort())) {
    const subject = `budget/${key}` as const;
    const stored = inputs.heads.has(subject)
      ? getHead(inputs, "budget", key)
      : await lockHead(ledger, ledger.db, "budget", key);
    const isOfKey = (reservation: { key: string }): boolean => reservation.key === key;
    const remaining = released.filter(isOfKey).reduce(releaseBudget, stored);
    const usage = reserved.filter(isOfKey).reduce(reserveBudget, remaining) as BudgetUsage;
    await writeHead(ledger.db, subject, stored, usage);
    inputs.heads.set(subject, usage);
  }
}
