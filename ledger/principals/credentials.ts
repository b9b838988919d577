import { toCanonicalJson } from "../../domain/digest.ts";
import { Grants, type Principal, type PublicKey } from "../../domain/principal.ts";
import { Problem } from "../../domain/problem.ts";
import { sealContent } from "../../domain/review/events.ts";
import { getOwnValue } from "../../domain/values.ts";
import { appendAdministrationEvent, generateSalt } from "../database/chains.ts";
import { writeHead } from "../database/heads.ts";
import type { Queries } from "../database/tables.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { lockPrincipal } from "./locks.ts";
import { requireExistingPrincipal, writePrincipal } from "./principals.ts";
import { deleteTokens } from "./tokens.ts";

/** Registers `key` for signed decisions. If `key` is undefined, revokes `keyId`. */
export function putKey(
  ledger: Ledger,
  actorId: string,
  id: string,
  keyId: string,
  key: PublicKey | undefined,
): Promise<Principal> {
  return runTransaction(ledger.db, (transaction) =>
    writeKey(ledger, transaction, actorId, id, keyId, key),
  );
}

async function writeKey(
  ledger: Ledger,
  transaction: Queries,
  actorId: string | undefined,
  id: string,
  keyId: string,
  key: PublicKey | undefined,
): Promise<Principal> {
  const before = requireExistingPrincipal(id, await lockPrincipal(ledger, transaction, id));
  const currentKey = getOwnValue(before.keys, keyId);
  if (toCanonicalJson(currentKey ?? null) === toCanonicalJson(key ?? null)) return before;
  if (currentKey && key)
    throw new Problem("conflict", `${id} already has another key named ${keyId}. Revoke it first.`);
  const { [keyId]: _, ...otherKeys } = before.keys;
  const after = { ...before, keys: key ? { ...otherKeys, [keyId]: key } : otherKeys };
  const subject = `principal/${id}` as const;
  await writeHead(transaction, subject, before, after);
  const change = { principal: actorId, key: keyId };
  if (key) {
    const sealed = sealContent(key, generateSalt());
    const event = { type: "key-added", ...change, content: sealed.digest } as const;
    await appendAdministrationEvent(ledger, transaction, subject, event, sealed);
  } else {
    await appendAdministrationEvent(ledger, transaction, subject, {
      type: "key-revoked",
      ...change,
    });
  }
  return after;
}

/** Revokes all grants, tokens and keys at once. `id` stays reserved, because records reference it. */
export async function revokePrincipal(
  ledger: Ledger,
  actorId: string,
  id: string,
): Promise<Principal> {
  const principal = await runTransaction(ledger.db, (transaction) =>
    writeRevocation(ledger, transaction, actorId, id),
  );
  ledger.committed.emit("fanOut");
  return principal;
}

export async function writeRevocation(
  ledger: Ledger,
  transaction: Queries,
  actorId: string | undefined,
  id: string,
): Promise<Principal> {
  const { kind, keys } = requireExistingPrincipal(id, await lockPrincipal(ledger, transaction, id));
  let after = await writePrincipal(ledger, transaction, actorId, id, Grants.parse({ kind }), {
    isRevocation: true,
  });
  await deleteTokens(ledger, transaction, actorId, id);
  for (const keyId of Object.keys(keys))
    after = await writeKey(ledger, transaction, actorId, id, keyId, undefined);
  return after;
}
