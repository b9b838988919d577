import type { Pause } from "../../domain/api/pause.ts";
import { findPause } from "../../domain/execution/pause.ts";
import { assertAllowed } from "../../domain/policy/access.ts";
import { hasPermission, type Principal } from "../../domain/principal.ts";
import { Problem } from "../../domain/problem.ts";
import { formatIsoTime } from "../../domain/values.ts";
import { appendAdministrationEvent } from "../database/chains.ts";
import { lockHead, readHead, writeHead } from "../database/heads.ts";
import type { Queries } from "../database/tables.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { requestFanOut } from "./fan-outs.ts";

/** The pauses that affect an operation of `viewer`. */
export async function listPauses({ db }: Ledger, viewer: Principal): Promise<Pause[]> {
  const { pauses = [] } = (await readHead(db, "pause", "*")) ?? {};
  const isOperator = viewer.administrator || viewer.operates.length > 0;
  return pauses.filter(({ operation }) =>
    operation === "*" ? isOperator : hasPermission(viewer, "operates", operation),
  );
}

/** Once it resolves, no claim or send of `operation` starts. Repeating it changes nothing. */
export function pauseSending(
  ledger: Ledger,
  viewer: Principal,
  operation: string,
  reason: string,
): Promise<void> {
  const principal = viewer.id;
  return runTransaction(ledger.db, async (db) => {
    await assertMayPause(db, viewer, operation);
    await updatePauses(ledger, db, async (pauses) => {
      const existing = findOperatorPause(pauses, operation);
      if (existing?.principal === principal && existing.reason === reason) return pauses;
      const event = { type: "sending-paused", principal, operation, reason } as const;
      await appendAdministrationEvent(ledger, db, "pauses", event);
      const pausedAt = existing?.pausedAt ?? formatIsoTime(ledger.now());
      return [
        ...pauses.filter((pause) => pause !== existing),
        { operation, cause: "operator", principal, reason, pausedAt },
      ];
    });
  });
}

/** Ends the one pause of `operation`. Throws if it has none of its own, yet another pause stops it. */
export async function resumeSending(
  ledger: Ledger,
  viewer: Principal,
  operation: string,
  reason: string | undefined,
): Promise<void> {
  await runTransaction(ledger.db, async (db) => {
    await assertMayPause(db, viewer, operation);
    await updatePauses(ledger, db, async (pauses) => {
      const existing = findOperatorPause(pauses, operation);
      if (!existing) {
        assertNotPaused(pauses, operation);
        return pauses;
      }
      const event = { type: "sending-resumed", principal: viewer.id, operation, reason } as const;
      await appendAdministrationEvent(ledger, db, "pauses", event);
      return pauses.filter((pause) => pause !== existing);
    });
  });
  ledger.committed.emit("fanOut");
}

/**
 * Every claim and send locks this head for share, so `update` is ordered against each of them.
 * The reviews of an operation whose pause ends are signaled.
 */
export async function updatePauses(
  ledger: Ledger,
  transaction: Queries,
  update: (pauses: Pause[]) => Pause[] | Promise<Pause[]>,
): Promise<void> {
  const head = await lockHead(ledger, transaction, "pause", "*");
  const before = head?.pauses ?? [];
  const pauses = await update(before);
  await writeHead(transaction, "pause/*", head, { pauses });
  for (const operation of await listOperations(transaction)) {
    if (findPause(before, operation) && !findPause(pauses, operation))
      await requestFanOut(transaction, `operation/${operation}`);
  }
}

function findOperatorPause(pauses: Pause[], operation: string): Pause | undefined {
  return pauses.find((pause) => pause.cause === "operator" && pause.operation === operation);
}

async function listOperations(db: Queries): Promise<string[]> {
  return (await readHead(db, "configuration", "current"))?.operations ?? [];
}

async function assertMayPause(db: Queries, viewer: Principal, operation: string): Promise<void> {
  assertAllowed(
    hasPermission(viewer, "operates", operation),
    `${viewer.id} is not an operator of ${operation === "*" ? "every operation" : operation}.`,
  );
  if (operation !== "*" && !(await listOperations(db)).includes(operation))
    throw new Problem("not-found", `There is no operation ${operation}.`);
}

function assertNotPaused(pauses: Pause[], operation: string): void {
  const pause = findPause(pauses, operation);
  if (!pause) return;
  throw new Problem(
    "conflict",
    pause.cause === "restore"
      ? "Sending is paused because the ledger was restored from a backup. Only `countersign after-restore --halt` ends that pause."
      : `${operation} has no pause of its own, but every operation is paused. Resume * to end that pause.`,
  );
}
