import { z } from "zod";
import { Id } from "../values.ts";
import { Decision } from "./requests.ts";

/** The payload of the JWS that a `decision` signal carries. Its header names the key in `kid`. */
export const SignedDecision = z.strictObject({
  iss: Id.describe("The principal that the key is registered to"),
  aud: z.string().describe("The ledger's ID"),
  sub: Id.describe("The review's ID"),
  // A time in milliseconds would make a signature that never expires.
  exp: z.number().max(1e11, "must be in seconds since 1970").describe("Seconds since 1970"),
  iat: z.number().optional(),
  // A signature must name the digest that it approves, which an edit would change.
  decision: Decision.omit({ payload: true, unlessLast: true }),
});
export type SignedDecision = z.infer<typeof SignedDecision>;
