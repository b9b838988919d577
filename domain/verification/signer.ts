import { createPrivateKey, createPublicKey, type KeyObject, sign, verify } from "node:crypto";
import { toCanonicalJson } from "../digest.ts";
import type { SignedDocument } from "./record-format.ts";

const keyPrefix = "ed25519:";
/** The bytes before the seed in an Ed25519 private key's PKCS #8 form (RFC 8410). */
const pkcs8Header = Buffer.from("302e020100300506032b657004220420", "hex");

/** Signs with the server's Ed25519 record key. */
export class Signer {
  readonly publicKey: string;
  readonly #key: KeyObject;

  /** `seed` is 32 bytes in base64. */
  constructor(seed: string) {
    const key = Buffer.concat([pkcs8Header, Buffer.from(seed, "base64")]);
    this.#key = createPrivateKey({ key, format: "der", type: "pkcs8" });
    this.publicKey = keyPrefix + createPublicKey(this.#key).export({ format: "jwk" }).x;
  }

  signText(text: string | Buffer): string {
    return sign(null, typeof text === "string" ? Buffer.from(text) : text, this.#key).toString(
      "base64url",
    );
  }

  sign<T extends object>(value: T): T & Pick<SignedDocument, "signer" | "signature"> {
    const document = { ...value, signer: this.publicKey };
    return {
      ...document,
      signature: this.signText(toCanonicalJson({ ...document, signature: undefined })),
    };
  }
}

export function isValidSignature(text: string, signature: string, signer: string): boolean {
  const key = { kty: "OKP", crv: "Ed25519", x: signer.slice(keyPrefix.length) };
  const bytes = Buffer.from(signature, "base64url");
  // The last character has spare bits, so several encodings decode to the same bytes.
  return (
    bytes.toString("base64url") === signature &&
    verify(null, Buffer.from(text), { key, format: "jwk" }, bytes)
  );
}

export function hasValidSignature({ signature, ...signedFields }: SignedDocument): boolean {
  return isValidSignature(toCanonicalJson(signedFields), signature, signedFields.signer);
}
