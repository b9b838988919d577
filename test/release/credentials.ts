import { generateKeyPairSync } from "node:crypto";
import { principals } from "./configuration.ts";
import type { Service } from "./service.ts";
import type { SigningKey } from "./signing.ts";

/** Generated for one frozen ledger. They give access to nothing else. */
export interface Credentials {
  /** Bearer tokens by principal ID. */
  tokens: Record<string, string>;
  revokedToken: string;
  expiringToken: { token: string; expiresAt: string };
  signingKeys: SigningKey[];
  /** The public key that signs exported records. */
  recordKey: string;
  recordSeed?: string;
}

/** Creates the principals and their credentials. Adds each principal's token to `tokens`. */
export async function issueCredentials(
  { admin: client }: Service,
  tokens: Record<string, string>,
): Promise<Credentials> {
  const { admin } = client;
  for (const [principal, grants] of Object.entries(principals)) {
    await admin.putPrincipal(principal, grants);
    tokens[principal] = (await admin.issueToken(principal)).token;
  }
  const revoked = await admin.issueToken("operator");
  await admin.revokeToken("operator", revoked.id);
  const { token, expiresAt } = await admin.issueToken("operator", { lasts: "1d" });

  const signingKeys: SigningKey[] = [];
  for (const [principal, algorithm, { publicKey, privateKey }] of [
    ["facts-reviewer", "EdDSA", generateKeyPairSync("ed25519")],
    ["copy-reviewer", "ES256", generateKeyPairSync("ec", { namedCurve: "P-256" })],
  ] as const) {
    const keyId = "signing-key";
    await admin.putKey(principal, keyId, publicKey.export({ format: "jwk" }));
    const privateKeyPem = String(privateKey.export({ format: "pem", type: "pkcs8" }));
    signingKeys.push({ principal, keyId, algorithm, privateKeyPem });
  }

  return {
    tokens,
    revokedToken: revoked.token,
    expiringToken: { token, expiresAt: expiresAt! },
    signingKeys,
    recordKey: (await client.transport.request<{ key: string }>("GET", "/v1/record-key")).key,
  };
}
