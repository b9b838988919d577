import { hashLateSuccess } from "../execution/hold.ts";
import type { AttemptSchedule } from "../execution/schedule.ts";
import type { InputChange, StalenessReason } from "./reason.ts";

/** Only the fields that version 2 moves, renames or derives from. */
interface StateVersion1 {
  id: string;
  round: { decisions: DecisionVersion1[] };
  discounted: DecisionVersion1[];
  holdKeys?: { action: string };
  attempt?: AttemptVersion1;
  earlier: AttemptVersion1[];
  routedUnder?: string;
  knownTwin?: string;
  /** Schema migration 2 moves it to the action's hold. */
  missedTwin?: object;
  lacks?: string;
  repliedFor?: string;
}

type DecisionVersion1 = { principal: string; role: string; verdict: string };

interface AttemptVersion1 extends Pick<AttemptSchedule, "lease" | "nextAt"> {
  operationId: string;
  changeNoted?: string;
  pauses?: number;
  reconciled?: boolean;
  lastHeard?: Record<string, string>;
}

/** Version 1 (release 0.1.0) stored the state and the schedule as one object. */
export function upcastVersion1(stored: StateVersion1): object {
  const { discounted, routedUnder, knownTwin, missedTwin: _, lacks, repliedFor, ...state } = stored;
  const { decisions } = state.round;
  const hasRejection = decisions.some(({ verdict }) => verdict === "reject");
  const attempts: Record<string, AttemptSchedule> = {};
  const upcastAttempt = (storedAttempt: AttemptVersion1): object => {
    const { lease, nextAt, pauses, reconciled, lastHeard, changeNoted, ...attempt } = storedAttempt;
    attempts[attempt.operationId] = {
      lease,
      nextAt,
      backoffCount: pauses,
      isReconciled: reconciled,
      lastResults: lastHeard,
    };
    return { ...attempt, changeNoted: changeNoted && parseStalenessText(changeNoted) };
  };
  return {
    state: {
      ...state,
      round: {
        ...state.round,
        routingFingerprint: routedUnder,
        knownDuplicate: knownTwin && hashLateSuccess(state.id, { operationId: knownTwin }),
      },
      invalidatedDecisions: discounted,
      deciders: [...discounted, ...decisions].map(({ principal, role }) => ({ principal, role })),
      rejectedActionKeys: state.holdKeys && hasRejection ? [state.holdKeys.action] : undefined,
      attempt: state.attempt && upcastAttempt(state.attempt),
      earlier: state.earlier.map(upcastAttempt),
    },
    schedule: { attempts, missingContextKey: lacks, signaledResultKey: repliedFor },
  };
}

const inputChangePatterns: [RegExp, (value: string) => InputChange][] = [
  [/^the context (\S+) was deleted/, (key) => ({ code: "context-deleted", key })],
  [/^the operation now requires (\S+),/, (key) => ({ code: "context-missing", key })],
  [/^the facts of (.+) changed/, (keys) => ({ code: "facts-changed", keys: keys.split(" and ") })],
  [/^the identical action of review /, () => ({ code: "duplicate-succeeded" })],
  [/^the policy changed/, () => ({ code: "policy-changed" })],
  [/^the destination changed/, () => ({ code: "destination-changed" })],
  [/^the required contexts changed/, () => ({ code: "requirements-changed" })],
  [/accepts this ([^\s,]+)/, (operation) => ({ code: "action-refused", operation })],
];

/** `changeNoted` is the one stored reason that rules compare, so its text must become a code. */
function parseStalenessText(text: string): StalenessReason | string {
  const [, proposer, operation] = /, and (\S+) may no longer propose (\S+)$/.exec(text) ?? [];
  for (const [pattern, createReason] of inputChangePatterns) {
    const match = pattern.exec(text);
    if (!match) continue;
    const cause = createReason(match[1] ?? "");
    return proposer && operation
      ? { code: "reopening-forbidden", cause, proposer, operation }
      : cause;
  }
  return text;
}
