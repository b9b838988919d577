import { randomBytes } from "node:crypto";
import { type Selectable, sql } from "kysely";
import type { IssuedToken, Token } from "../../domain/api/queries.ts";
import { hashText } from "../../domain/digest.ts";
import { isRevoked, type Principal } from "../../domain/principal.ts";
import { Problem } from "../../domain/problem.ts";
import { formatIsoTime, parseDurationMs } from "../../domain/values.ts";
import { appendAdministrationEvent } from "../database/chains.ts";
import { deferQuery } from "../database/deferred-queries.ts";
import { lockHead } from "../database/heads.ts";
import { defineQuery } from "../database/query-templates.ts";
import type { Queries, Tables } from "../database/tables.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { lockPrincipal, lockPrincipalForShare } from "./locks.ts";

/** A token is valid only for its purpose: a bearer header, a session cookie or a sign-in link. */
export type TokenPurpose = "api" | "session" | "link";

export function issueToken(
  ledger: Ledger,
  actorId: string | undefined,
  principal: string,
  { purpose = "api", lasts }: { purpose?: TokenPurpose; lasts?: string } = {},
): Promise<IssuedToken> {
  return runTransaction(ledger.db, async (transaction) => {
    // The row lock is enough: a new token need not wait for the principal's transactions.
    const holder = await lockHead(ledger, transaction, "principal", principal);
    if (!holder) throw new Problem("not-found", `There is no principal ${principal}.`);
    if (purpose !== "api" && isRevoked(holder))
      throw new Problem(
        "conflict",
        `${principal} is revoked or has no grants, so it cannot sign in. Grant it access first.`,
      );
    const token = `cs_${randomBytes(32).toString("base64url")}`;
    const now = ledger.now();
    const id = randomBytes(8).toString("hex");
    const row = {
      hash: hashText(token),
      id,
      principal,
      purpose,
      issued_at: now,
      expires_at: lasts ? now + parseDurationMs(lasts) : null,
    };
    await transaction
      .deleteFrom("tokens")
      .where("principal", "=", principal)
      .where("expires_at", "<=", now)
      .execute();
    await transaction.insertInto("tokens").values(row).execute();
    await appendAdministrationEvent(ledger, transaction, `principal/${principal}`, {
      type: "token-issued",
      principal: actorId,
      token: id,
      purpose,
    });
    return { ...decodeToken(row), token };
  });
}

/** Exactly one concurrent call for token `id` succeeds, so this also consumes a one-time link. */
export function revokeToken(
  ledger: Ledger,
  actorId: string | undefined,
  principal: string,
  id: string,
): Promise<void> {
  return runTransaction(ledger.db, async (transaction) => {
    await lockPrincipal(ledger, transaction, principal);
    if ((await deleteTokens(ledger, transaction, actorId, principal, { id })) === 0)
      throw new Problem("not-found", `${principal} has no token ${id}.`);
  });
}

/** Revokes the tokens of `principal` that match `filter`, and returns their count. It must be locked. */
export async function deleteTokens(
  ledger: Ledger,
  transaction: Queries,
  actorId: string | undefined,
  principal: string,
  filter: { id?: string; purpose?: TokenPurpose } = {},
): Promise<number> {
  const tokens = await transaction
    .deleteFrom("tokens")
    .where((builder) => builder.and({ principal, ...filter }))
    .returning("id")
    .execute();
  for (const { id } of tokens)
    await appendAdministrationEvent(ledger, transaction, `principal/${principal}`, {
      type: "token-revoked",
      principal: actorId,
      token: id,
    });
  return tokens.length;
}

export async function listTokens({ db }: Ledger, principal: string): Promise<Token[]> {
  return (
    await db
      .selectFrom("tokens")
      .selectAll()
      .where("principal", "=", principal)
      .orderBy("issued_at")
      .execute()
  ).map(decodeToken);
}

interface TokenHolder {
  principal: Principal;
  tokenId: string;
}

const selectTokenHolder = defineQuery((db, hash: string, purpose: TokenPurpose) =>
  db
    .selectFrom("tokens")
    .innerJoin("heads", (join) => join.on("subject", "=", sql`'principal/' || principal`))
    .select(["id", "expires_at", "value"])
    .where("hash", "=", hash)
    .where("purpose", "=", purpose),
);

function decodeTokenHolder(
  row: { id: string; expires_at: number | null; value: string } | undefined,
  now: number,
): TokenHolder | undefined {
  if (!row || (row.expires_at ?? Infinity) <= now) return undefined;
  return { principal: JSON.parse(row.value), tokenId: row.id };
}

export async function findTokenHolder(
  { db, now }: Ledger,
  token: string,
  purpose: TokenPurpose = "api",
): Promise<TokenHolder | undefined> {
  const { rows } = await db.executeQuery(selectTokenHolder(db, hashText(token), purpose));
  return decodeTokenHolder(rows[0], now());
}

/**
 * Locks principal `id` for share, and then passes the token's holder to `assertHolder`. If that throws,
 * so does the next query or the commit of `transaction`.
 */
export async function checkTokenHolder(
  ledger: Ledger,
  transaction: Queries,
  { id, token, purpose }: { id: string; token: string; purpose: TokenPurpose },
  assertHolder: (holder: Principal | undefined) => void,
): Promise<void> {
  await lockPrincipalForShare(ledger, transaction, id);
  await deferQuery(transaction, selectTokenHolder(transaction, hashText(token), purpose), ([row]) =>
    assertHolder(decodeTokenHolder(row, ledger.now())?.principal),
  );
}

function decodeToken({ id, purpose, issued_at, expires_at }: Selectable<Tables["tokens"]>): Token {
  return {
    id,
    purpose,
    issuedAt: formatIsoTime(issued_at),
    expiresAt: expires_at === null ? undefined : formatIsoTime(expires_at),
  };
}
