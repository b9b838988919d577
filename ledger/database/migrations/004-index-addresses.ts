import { sql } from "kysely";
import type { Queries } from "../tables.ts";

const batchSize = 500;

interface StoredPrincipal {
  id: string;
  kind: string;
  name?: string;
  email?: string;
  aliases: string[];
  administrator: boolean;
}

/** Adds an `address` head for each email address of a person. Several principals may share one. */
export async function indexAddresses(db: Queries): Promise<void> {
  const ownersByAddress = new Map<string, string[]>();
  for (let after: string | undefined = "principal/"; after;) {
    const { rows } = await sql<{ subject: string; value: string }>`
      select subject, value from heads where subject > ${after} and subject < 'principal0'
      order by subject limit ${batchSize}`.execute(db);
    for (const { value } of rows) {
      const principal: StoredPrincipal = JSON.parse(value);
      for (const address of listAddresses(principal))
        ownersByAddress.getOrInsert(address, []).push(principal.id);
    }
    after = rows[batchSize - 1]?.subject;
  }
  for (const [address, principals] of ownersByAddress)
    await sql`insert into heads (subject, value)
      values (${`address/${address}`}, ${JSON.stringify({ principals })})`.execute(db);
}

function listAddresses(principal: StoredPrincipal): Set<string> {
  const { id, kind, name, email = "", aliases, administrator } = principal;
  const hasGrants = Object.values(principal).some(
    (value) => Array.isArray(value) && value.length > 0,
  );
  const isRevoked = !name && !email && !hasGrants;
  const names = kind !== "human" || administrator || isRevoked ? [] : [id, email, ...aliases];
  return new Set(
    names.filter((text) => /^[^\s@]+@[^\s@]+$/.test(text)).map((text) => text.toLowerCase()),
  );
}
