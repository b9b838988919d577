import type { DecisionReceipt } from "../../domain/api/queries.ts";
import { hashJson } from "../../domain/digest.ts";
import { assertAllowed, mayReadReview, resolveActor } from "../../domain/policy/access.ts";
import { formatReason } from "../../domain/presentation/reasons.ts";
import { Problem } from "../../domain/problem.ts";
import {
  type Command,
  type CommandResult,
  getOnBehalfOf,
  type RequestCommand,
} from "../../domain/review/commands/command.ts";
import type { ReviewInputs } from "../../domain/review/inputs.ts";
import type { ReviewState } from "../../domain/review/state.ts";
import { defineQuery } from "../database/query-templates.ts";
import type { Queries, Tables } from "../database/tables.ts";
import type { Write } from "../database/writes.ts";

export interface IdempotentRequest {
  command: RequestCommand;
  key: string;
  /** Includes the sender, so that a principal never receives another's result. */
  fingerprint: string;
}

export type StoredRequest = Pick<Tables["requests"], "fingerprint" | "answer">;

interface StoredResult extends CommandResult {
  receipt?: Omit<DecisionReceipt, "counted" | "code" | "why">;
}

/** Returns undefined for a command that is idempotent without a key. */
export function toIdempotentRequest(command: Command): IdempotentRequest | undefined {
  if (!("sender" in command) || command.type === "heartbeat") return undefined;
  const { type, sender, body } = command;
  return { command, key: `${type}/${body.id}`, fingerprint: hashJson([sender, body]) };
}

export const selectRequest = defineQuery((db, review: string, key: string) =>
  db
    .selectFrom("requests")
    .select(["fingerprint", "answer"])
    .where("review", "=", review)
    .where("key", "=", key),
);
const insertRequest = defineQuery((db, row: Tables["requests"]) =>
  db.insertInto("requests").values(row),
);

/** The result of the same request, if `stored`, the row under its key, is of that request. */
export function findStoredResult(
  stored: StoredRequest,
  state: ReviewState,
  { command, fingerprint }: IdempotentRequest,
  inputs: ReviewInputs,
): CommandResult | undefined {
  if (stored.fingerprint !== fingerprint) {
    if (command.type === "propose") return undefined;
    throw new Problem(
      "conflict",
      `/id: ${command.body.id} has been used for a different request on this review.`,
    );
  }
  const result = decodeResult(stored.answer);
  // The response shows the current review, which the sender may no longer be allowed to read.
  const { person } = resolveActor(inputs, command.sender, getOnBehalfOf(command));
  assertAllowed(
    Boolean(result.refusal) || command.type === "report" || mayReadReview(state, person),
    `${person.id} may no longer see this review.`,
  );
  return result;
}

export function buildResultWrite(
  db: Queries,
  review: string,
  { command, key, fingerprint }: IdempotentRequest,
  result: CommandResult,
): Write {
  const stored: StoredResult = { ...result };
  if (command.type === "decide") {
    const { id, digest, role, verdict, onBehalfOf } = command.body;
    stored.receipt = { id, digest, role, verdict, onBehalfOf, sender: command.sender };
  }
  return insertRequest(db, { review, key, fingerprint, answer: JSON.stringify(stored) });
}

export async function findDecisionReceipt(
  db: Queries,
  reviewId: string,
  decisionId: string,
): Promise<DecisionReceipt | undefined> {
  const [stored] = (await db.executeQuery(selectRequest(db, reviewId, `decide/${decisionId}`)))
    .rows;
  if (!stored) return undefined;
  const { receipt, refusal, notCounted } = decodeResult(stored.answer);
  const reason = refusal?.reason ?? notCounted;
  return (
    receipt && {
      ...receipt,
      counted: !reason,
      code: refusal?.code,
      why: reason && formatReason(reason),
    }
  );
}

function decodeResult(answer: string): StoredResult {
  const { refusal, ...result } = JSON.parse(answer);
  // Release 0.1.0 stored a refusal's text as `detail`.
  if (refusal) result.refusal = { code: refusal.code, reason: refusal.reason ?? refusal.detail };
  return result;
}
