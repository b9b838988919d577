import { sql } from "kysely";
import type { Configuration } from "../../../domain/config/configuration.ts";
import { hashJson } from "../../../domain/digest.ts";
import { getDestinationFingerprint } from "../../../domain/policy/fingerprint.ts";
import type { Queries } from "../tables.ts";

export async function upgradeOpenRounds(db: Queries): Promise<void> {
  await mapFingerprints(db);
  await setEditors(db);
}

/**
 * Release 0.1.0 fingerprinted a destination's whole definition, and packets are immutable. This maps
 * each such fingerprint to the one without tuning, so that tuning reopens no old round either.
 */
async function mapFingerprints(db: Queries): Promise<void> {
  const { rows } = await sql<{
    digest: string;
  }>`select digest from contents where chain = 'configuration'`.execute(db);
  const fingerprints = new Map<string, string>();
  for (const { digest } of rows) {
    const content = await sql<{
      body: string;
    }>`select body from contents where digest = ${digest}`.execute(db);
    const { destinations }: Configuration = JSON.parse(content.rows[0]?.body ?? "").value;
    for (const definition of Object.values(destinations))
      fingerprints.set(hashJson(definition), getDestinationFingerprint(definition));
  }
  for (const [old, current] of fingerprints)
    await sql`insert into heads values (${`fingerprint/${old}`}, ${JSON.stringify({ current })})`.execute(
      db,
    );
}

/**
 * Release 0.1.0 barred only the author of the latest revision from approving it. This bars the authors
 * of all earlier revisions of each open round, until its next revision works out whose edit remains.
 */
async function setEditors(db: Queries): Promise<void> {
  const open = await sql<{ review: number }>`
    select review from tags where tag in ('status:pending', 'status:approved') and
    (select 1 from tags as other where other.tag = 'execution:none' and other.review = tags.review) = 1`.execute(
    db,
  );
  for (const { review } of open.rows) {
    const row = await sql<{
      snapshot: string;
    }>`select snapshot from reviews where number = ${review}`.execute(db);
    const state = JSON.parse(row.rows[0]?.snapshot ?? "{}");
    if (!(state.round?.revision > 2)) continue;
    const events = await sql<{ event: string }>`
      select event from events where chain = ${`review/${state.id}`} and type = 'revised'`.execute(
      db,
    );
    const editors = new Set(events.rows.map(({ event }) => JSON.parse(event).principal));
    state.round.editors = [...editors];
    await sql`update reviews set snapshot = ${JSON.stringify(state)} where number = ${review}`.execute(
      db,
    );
  }
}
