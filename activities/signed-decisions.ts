import { compactVerify, decodeJwt, decodeProtectedHeader } from "jose";
import { SignedDecision } from "../domain/api/signed-decision.ts";
import { parseJson, validateInput } from "../domain/api/validation.ts";
import { verdictTraits } from "../domain/policy/verdict.ts";
import { formatRedactedReason } from "../domain/presentation/redacted-reason.ts";
import type { Principal } from "../domain/principal.ts";
import { signatureAlgorithms } from "../domain/principal.ts";
import { Problem } from "../domain/problem.ts";
import type { RequestCommand } from "../domain/review/commands/command.ts";
import { getOwnValue, Id } from "../domain/values.ts";
import {
  executeCommand,
  type Ledger,
  lockPrincipalForShare,
  readHead,
  runWithPrecondition,
} from "../ledger/index.ts";
import type { DecideResult } from "../workflows/messages.ts";
import type { Services } from "./services.ts";

/** The results of a whole batch are one payload, which Temporal limits to 2 MB. */
const maxMessageLength = 500;

/**
 * Records signed decisions in order, and returns each result. One that fails authentication writes nothing.
 * They are verified concurrently: Temporal discards a workflow task during which too many more signals
 * arrive, so a forgery has to cost less here than it costs to send.
 */
export async function recordSignedDecisions(
  { ledger, log }: Services,
  review: string,
  signedDecisions: string[],
): Promise<DecideResult[]> {
  const signerCache = new Map<string, Promise<Principal | undefined>>();
  const readSigner = (id: string): Promise<Principal | undefined> => {
    if (!signerCache.has(id)) signerCache.set(id, readHead(ledger.db, "principal", id));
    return signerCache.get(id) as Promise<Principal | undefined>;
  };
  const dropCountsByCause = new Map<string, number>();
  const dropDecision = (error: unknown): DecideResult => {
    if (!(error instanceof Problem) || error.status >= 429) throw error;
    dropCountsByCause.set(error.message, (dropCountsByCause.get(error.message) ?? 0) + 1);
    return { counted: false, code: error.code, why: error.message.slice(0, maxMessageLength) };
  };

  const verifications = await Promise.all(
    signedDecisions.map((jws) =>
      verifySignedDecision(ledger, review, jws, readSigner).catch(dropDecision),
    ),
  );
  const results: DecideResult[] = [];
  for (const verification of verifications) {
    results.push(
      "counted" in verification
        ? verification
        : await commitDecision(ledger, review, verification).catch(dropDecision),
    );
  }
  for (const [cause, count] of dropCountsByCause)
    log.warn({ review, cause, count }, "Dropped a decision signal");
  return results;
}

async function commitDecision(
  ledger: Ledger,
  review: string,
  command: RequestCommand,
): Promise<DecideResult> {
  // The lock orders the decision with a revocation of its key.
  const { refusal, notCounted } = await runWithPrecondition(
    (db) => lockPrincipalForShare(ledger, db, command.sender),
    () => executeCommand(ledger, review, command),
  );
  const reason = refusal?.reason ?? notCounted;
  if (!reason) return { counted: true };
  // A refusal that is only text names nothing but IDs and the decision's own values.
  const why = typeof reason === "string" ? reason : formatRedactedReason(reason);
  return { counted: false, code: refusal?.code, why: why.slice(0, maxMessageLength) };
}

async function verifySignedDecision(
  ledger: Ledger,
  review: string,
  jws: string,
  readSigner: (id: string) => Promise<Principal | undefined>,
): Promise<RequestCommand> {
  const { signer, keyId } = await runOrThrowUnauthenticated(
    "The payload is not a JWS with claim iss and header kid",
    () => ({
      signer: Id.parse(decodeJwt(jws).iss),
      keyId: Id.parse(decodeProtectedHeader(jws).kid),
    }),
  );
  const key = getOwnValue((await readSigner(signer))?.keys, keyId);
  if (!key)
    throw new Problem("unauthenticated", `The key ${keyId} is not registered to ${signer}.`);
  const text = await runOrThrowUnauthenticated(
    `JWS signature does not verify with key ${keyId} of ${signer}`,
    async () => {
      const { payload } = await compactVerify(jws, key, { algorithms: signatureAlgorithms });
      return new TextDecoder("utf-8", { fatal: true }).decode(payload);
    },
  );

  const { aud, sub, exp, decision } = validateInput(SignedDecision, parseJson(text));
  if (aud !== ledger.id)
    throw new Problem(
      "unauthenticated",
      `JWS claim aud is ${aud}; expected ledger ID ${ledger.id}.`,
    );
  if (sub !== review)
    throw new Problem("unauthenticated", `JWS claim sub is ${sub}; expected review ID ${review}.`);
  // An objection can only prevent the action, so it still counts after waiting out an outage.
  if (exp * 1000 <= ledger.now() && !verdictTraits[decision.verdict].isObjection)
    throw new Problem("expired", `JWS has expired: claim exp is ${exp}.`);
  return { type: "decide", sender: signer, body: decision, signature: { jws, keyId, key } };
}

async function runOrThrowUnauthenticated<T>(
  cause: string,
  operation: () => T | Promise<T>,
): Promise<T> {
  try {
    return await operation();
  } catch {
    throw new Problem("unauthenticated", `${cause}.`);
  }
}
