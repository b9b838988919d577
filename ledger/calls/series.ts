import { createHmac } from "node:crypto";
import type { Call } from "../../domain/api/call.ts";
import { formatDerivedId } from "../../domain/calls/fingerprint.ts";
import { type CallProposal, deriveCallKey, listAttemptFields } from "../../domain/calls/request.ts";
import { readHead } from "../database/heads.ts";
import { defineQuery } from "../database/query-templates.ts";
import type { Queries } from "../database/tables.ts";
import type { Ledger } from "../ledger.ts";
import { findReviewRow } from "../reviews/persistence.ts";

/** IDs and attempts outlive an erasure, so they are keyed with a secret that no request returns. */
export interface CallKeys {
  attempt: string;
  /** The prefixes of the call's review IDs (`PREFIX-1`, `PREFIX-2`, …). Release 0.1.0 used `unkeyed`. */
  series?: { keyed: string; unkeyed: string };
}

export interface CallReviews {
  /** The review that the call joins, if there is one. */
  latestId?: string;
  /** This attempt has joined `latestId` before. */
  isBound?: boolean;
  nextId: string;
}

const secretCache = new WeakMap<Queries, string>();
const probeOffsets = Array.from({ length: 24 }, (_, exponent) => 2 ** exponent);

export async function deriveCallKeys(
  { db }: Ledger,
  sender: string,
  call: Call,
  proposal: CallProposal,
): Promise<CallKeys> {
  const secret = secretCache.get(db) ?? (await readSecret(db));
  secretCache.set(db, secret);
  const computeHmac = (value: unknown): string =>
    createHmac("sha256", secret)
      .update(JSON.stringify([sender, value]))
      .digest("hex")
      .slice(0, 32);
  const attempt = computeHmac(listAttemptFields(call, proposal));
  if (call.id !== undefined) return { attempt };
  const unkeyed = deriveCallKey(sender, call);
  return {
    attempt,
    series: { unkeyed, keyed: formatDerivedId(call.operation, computeHmac(unkeyed)) },
  };
}

const selectCallReviews = defineQuery((db, ids: string[], attempt: string) =>
  db
    .selectFrom("reviews")
    .select(["id", (select) => select.lit<number>(0).as("isBound")])
    .where("id", "in", ids)
    .unionAll(
      db
        .selectFrom("call_attempts")
        .select(["review as id", (select) => select.lit<number>(1).as("isBound")])
        .where("key", "=", attempt),
    ),
);

/** For a new call, this is one statement. */
export async function findCallReviews(
  ledger: Ledger,
  sender: string,
  { id = "" }: Call,
  { attempt, series }: CallKeys,
): Promise<CallReviews> {
  const { db } = ledger;
  const firstIds = series ? [`${series.keyed}-1`, `${series.unkeyed}-1`] : [id];
  const { rows } = await db.executeQuery(selectCallReviews(db, firstIds, attempt));
  const boundId = rows.find(({ isBound }) => isBound)?.id;
  if (boundId) return { latestId: boundId, nextId: boundId, isBound: true };
  if (!series) return { latestId: rows[0]?.id, nextId: id };

  const hasSeries = (prefix: string): boolean => rows.some((row) => row.id === `${prefix}-1`);
  const legacy = hasSeries(series.unkeyed) && (await findReviewRow(ledger, `${series.unkeyed}-1`));
  const isLegacy = legacy && (legacy.state.via ?? legacy.state.proposer) === sender;
  const prefix = isLegacy ? series.unkeyed : series.keyed;
  if (!hasSeries(prefix)) return { nextId: `${prefix}-1` };
  const count = await countSeries(db, prefix);
  return { latestId: `${prefix}-${count}`, nextId: `${prefix}-${count + 1}` };
}

/** The reviews of a series are numbered without gaps, so each statement finds one binary digit of their count. */
async function countSeries(db: Queries, prefix: string): Promise<number> {
  for (let count = 1; ;) {
    const ids = probeOffsets.map((offset) => `${prefix}-${count + offset}`);
    const rows = await db.selectFrom("reviews").select("id").where("id", "in", ids).execute();
    const found = new Set(rows.map(({ id }) => id));
    const absentIndex = ids.findIndex((id) => !found.has(id));
    if (absentIndex === 0) return count;
    count += probeOffsets.at(absentIndex < 0 ? -1 : absentIndex - 1) as number;
  }
}

async function readSecret(db: Queries): Promise<string> {
  const head = await readHead(db, "secret", "call-series");
  if (!head) throw new Error("The ledger has no head secret/call-series.");
  return head.value;
}
