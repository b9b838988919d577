import { randomUUID } from "node:crypto";
import { z } from "zod";
import type { Pause } from "../../domain/api/pause.ts";
import { formatIsoTime } from "../../domain/values.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { updatePauses } from "./pauses.ts";

/** A committed event, kept outside the ledger. Events are append-only, so only a restore removes it. */
export const RestoreMark = z.object({
  number: z.number(),
  hash: z.string(),
  /** The epochs that the ledger has been in. `after-restore` starts a new one, which voids the mark. */
  epochs: z.array(z.string()),
});
export type RestoreMark = z.infer<typeof RestoreMark>;

const pauseSubject = "pause/*";
const epochSubject = "restore-epoch";
const maxEpochCount = 20;

function isRestorePause({ cause }: Pause): boolean {
  return cause === "restore";
}

/**
 * Returns the ledger's current mark. If the ledger lacks the event of `previous`, it pauses all
 * claims and sends instead. Returns undefined while they are paused.
 */
export async function advanceRestoreMark(
  ledger: Ledger,
  previous: RestoreMark | undefined,
): Promise<RestoreMark | undefined> {
  const { db } = ledger;
  const events = db.selectFrom("events").select(["number", "hash"]);
  // Read first: a restore during this function must not replace `previous` with an older mark.
  const latest = await events.orderBy("number", "desc").limit(1).executeTakeFirstOrThrow();
  const heads = await db
    .selectFrom("heads")
    .select(["subject", "value"])
    .where("subject", "in", [pauseSubject, epochSubject])
    .execute();
  const values = new Map(heads.map(({ subject, value }) => [subject, JSON.parse(value)]));
  if (values.get(pauseSubject)?.pauses.some(isRestorePause)) return undefined;
  const epoch: string = values.get(epochSubject) ?? "initial";
  const { epochs = [] } = previous ?? {};
  if (!previous || !epochs.includes(epoch))
    return { ...latest, epochs: [...epochs, epoch].slice(-maxEpochCount) };
  if (latest.hash === previous.hash) return previous;

  const markedEvent = await events.where("number", "=", previous.number).executeTakeFirst();
  if (markedEvent?.hash === previous.hash) return { ...latest, epochs };
  const pause: Pause = { operation: "*", cause: "restore", pausedAt: formatIsoTime(ledger.now()) };
  await runTransaction(db, (transaction) =>
    updatePauses(ledger, transaction, (pauses) =>
      pauses.some(isRestorePause) ? pauses : [...pauses, pause],
    ),
  );
  return undefined;
}

/** Ends the restore's pause, and starts a new epoch, so that no earlier mark causes another. */
export function acknowledgeRestore(ledger: Ledger): Promise<void> {
  const value = JSON.stringify(randomUUID());
  return runTransaction(ledger.db, async (transaction) => {
    await updatePauses(ledger, transaction, (pauses) =>
      pauses.filter((pause) => !isRestorePause(pause)),
    );
    await transaction.deleteFrom("heads").where("subject", "=", epochSubject).execute();
    await transaction.insertInto("heads").values({ subject: epochSubject, value }).execute();
  });
}
