import { createPrivateKey } from "node:crypto";
import { CompactSign } from "jose";
import type { Decision } from "../../client/index.ts";
import type { Service } from "./service.ts";

export interface SigningKey {
  principal: string;
  keyId: string;
  algorithm: "EdDSA" | "ES256";
  privateKeyPem: string;
}

/** Returns the JWS of a `decision` signal. It expires one day ahead of the service's fixed clock. */
export async function signDecision(
  service: Service,
  { principal, keyId, algorithm, privateKeyPem }: SigningKey,
  reviewId: string,
  decision: Decision,
): Promise<string> {
  const { ledger } = await service.admin.me();
  const exp = Date.parse(service.getTime()) / 1000 + 86_400;
  const claims = { iss: principal, aud: ledger, sub: reviewId, exp, decision };
  return new CompactSign(Buffer.from(JSON.stringify(claims)))
    .setProtectedHeader({ alg: algorithm, kid: keyId })
    .sign(createPrivateKey(privateKeyPem));
}
