import { createPublicKey } from "node:crypto";
import { checkSchema } from "../domain/api/validation.ts";
import { formatPointer } from "../domain/pointers.ts";
import { PublicKey } from "../domain/principal.ts";
import { Problem } from "../domain/problem.ts";
import { parseJsonInput, readText } from "./json-input.ts";

/** Reads a JWK or PEM `file` as a JWK. Rejects a private key locally, so that it is never transmitted. */
export async function readPublicKey(file: string): Promise<object> {
  const text = await readText(file);
  const jwk: JsonWebKey | undefined = text.includes("{")
    ? Object(parseJsonInput(file, text))
    : undefined;
  if (jwk ? "d" in jwk : text.includes("PRIVATE KEY"))
    throw new Problem("invalid", `${file} contains a private key; expected a public key.`);
  const [issue] = (jwk && checkSchema(PublicKey, jwk).issues) ?? [];
  if (issue)
    throw new Problem("invalid", `${file}: ${formatPointer(issue.path)}: ${issue.message}.`);
  try {
    const key = jwk ? createPublicKey({ key: jwk, format: "jwk" }) : createPublicKey(text.trim());
    return key.export({ format: "jwk" });
  } catch {
    throw new Problem("invalid", `${file} contains no public key in JWK or PEM format.`);
  }
}
