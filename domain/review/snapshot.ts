import { z } from "zod";
import { ExecutionSchedule } from "../execution/schedule.ts";
import { ReviewState } from "./state.ts";
import { upcastVersion1 } from "./upcast.ts";

/** Everything that the ledger stores about a review, apart from its events and content. */
export interface ReviewSnapshot {
  state: ReviewState;
  schedule: ExecutionSchedule;
}

/** `upcasters[n]` converts version n + 1 to version n + 2. A released one is never edited. */
const upcasters: ((stored: never) => object)[] = [upcastVersion1];
const currentVersion = upcasters.length + 1;

const StoredSnapshot = z.object({ state: ReviewState, schedule: ExecutionSchedule });

export function encodeReviewState({ state, schedule }: ReviewSnapshot): string {
  return JSON.stringify({ version: currentVersion, state, schedule });
}

/** Parses, upcasts and validates a snapshot that any release stored. */
export function decodeReviewState(text: string): ReviewSnapshot {
  const { version = 1, ...stored } = JSON.parse(text);
  if (version > currentVersion)
    throw new Error(`Review snapshot version is ${version}; expected at most ${currentVersion}.`);
  const snapshot = upcasters
    .slice(version - 1)
    .reduce((value, upcast) => upcast(value as never), stored);
  const { error } = StoredSnapshot.safeParse(snapshot);
  if (error)
    throw new Error(`Invalid snapshot of review ${snapshot.state?.id}: ${z.prettifyError(error)}`);
  return snapshot;
}
