import { createPrivateKey, createPublicKey, type KeyObject } from "node:crypto";
import { CompactSign } from "jose";
import type { ZodType } from "zod";
import type { Decision } from "../domain/api/requests.ts";
import { SignedDecision } from "../domain/api/signed-decision.ts";
import { validateInput } from "../domain/api/validation.ts";
import { toCanonicalJson } from "../domain/digest.ts";
import { PublicKey } from "../domain/principal.ts";
import { Duration, Id, parseDurationMs } from "../domain/values.ts";
import { maxSignatureLength } from "../workflows/messages.ts";
import type { Countersign } from "./countersign.ts";
import { CountersignError } from "./error.ts";

/** An Ed25519 or P-256 private key, or its PEM text. */
export type PrivateKey = KeyObject | string;

export interface Signer {
  key: PrivateKey;
  /** The ID that the public key is registered under. */
  keyId: string;
  /** The ID of the principal that the key is registered to. */
  principal: string;
  /** The ledger's ID, from `GET /v1/me` or any packet. */
  ledger: string;
}

/**
 * Finds the key among those registered to the client's principal.
 *
 * @example
 * const signer = await findSigner(new Countersign(), await readFile("desk.pem", "utf8"));
 */
export async function findSigner(countersign: Countersign, key: PrivateKey): Promise<Signer> {
  const expectedKey = toCanonicalJson(parsePrivateKey(key).publicKey);
  const { principal, ledger } = await countersign.me();
  const keyId = Object.entries(principal.keys).find(
    ([, registeredKey]) => toCanonicalJson(registeredKey) === expectedKey,
  )?.[0];
  if (keyId) return { key, keyId, principal: principal.id, ledger };
  throw new CountersignError(
    "unauthenticated",
    `This key is not registered to ${principal.id}. An administrator does that with "countersign key add".`,
  );
}

/**
 * Builds the input of a `decision` signal. It is validated here, because an invalid signal gets no response.
 *
 * @example
 * const input = await signDecision(signer, "E17", { id: "d-1", digest, role, verdict: "approve" });
 * await temporal.workflow.getHandle("review/E17").signal("decision", input);
 */
export async function signDecision(
  { key, keyId, principal, ledger }: Signer,
  reviewId: string,
  decision: Decision,
  { lasts = "1h" }: { lasts?: string } = {},
): Promise<{ jws: string }> {
  const { privateKey, publicKey } = parsePrivateKey(key);
  const exp = Math.ceil(
    (Date.now() + parseDurationMs(validateArgument(Duration, lasts, "lasts"))) / 1000,
  );
  const claims = { iss: principal, aud: ledger, sub: reviewId, exp, decision };
  const jws = await new CompactSign(
    Buffer.from(toCanonicalJson(validateArgument(SignedDecision, claims))),
  )
    .setProtectedHeader({
      alg: publicKey.kty === "EC" ? "ES256" : "EdDSA",
      kid: validateArgument(Id, keyId, "keyId"),
    })
    .sign(privateKey);
  if (jws.length <= maxSignatureLength) return { jws };
  throw new CountersignError(
    "too-large",
    `The signed decision has ${jws.length} characters; the maximum is ${maxSignatureLength}. Shorten the reason, or decide over HTTP.`,
  );
}

function validateArgument<T>(schema: ZodType<T>, value: unknown, name?: string): T {
  try {
    return validateInput(schema, value);
  } catch (error) {
    const { message } = error as Error;
    throw new CountersignError("invalid", name ? message.replace("The input", name) : message);
  }
}

function parsePrivateKey(key: PrivateKey): { privateKey: KeyObject; publicKey: PublicKey } {
  try {
    const privateKey = typeof key === "string" ? createPrivateKey(key) : key;
    const publicKey = PublicKey.parse(createPublicKey(privateKey).export({ format: "jwk" }));
    return { privateKey, publicKey };
  } catch (cause) {
    const message = "The key must be an unencrypted Ed25519 or P-256 private key, in PEM form.";
    throw new CountersignError("invalid", message, undefined, { cause });
  }
}
