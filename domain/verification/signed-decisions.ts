import { compactVerify } from "jose";
import { z } from "zod";
import { toCanonicalJson } from "../digest.ts";
import { Provenance, Verdict, verdictTraits } from "../policy/verdict.ts";
import { PublicKey, signatureAlgorithms } from "../principal.ts";
import type { RecordedDecision } from "../review/events.ts";
import { StoredDigest, StoredId } from "../stored-values.ts";
import type { Evidence } from "./evidence.ts";
import { assertRecord, validateShape } from "./verification-error.ts";

const DecisionContent = z.object({
  reason: z.string().optional(),
  signature: z.object({ jws: z.string(), keyId: z.string(), key: PublicKey }).optional(),
});
type DecisionContent = z.infer<typeof DecisionContent>;

/** The claims of a stored JWS: `SignedDecision` without its request limits. */
const StoredClaims = z.strictObject({
  iss: StoredId,
  aud: z.string(),
  sub: StoredId,
  exp: z.number(),
  iat: z.number().optional(),
  decision: z.strictObject({
    id: StoredId,
    digest: StoredDigest,
    role: StoredId,
    verdict: Verdict,
    reason: z.string().optional(),
    provenance: Provenance.optional(),
    onBehalfOf: z.string().optional(),
  }),
});

/** Expiry is checked before the transaction that records a decision, which may wait for a lock. */
const commitGracePeriodMs = 120_000;

export function getDecisionContent(
  evidence: Evidence,
  { content }: RecordedDecision,
): DecisionContent {
  return validateShape(DecisionContent, evidence.getContent(content) ?? {}, "decision content");
}

/** Returns whether the decision was signed. If so, the JWS claims must match `recorded`. */
export async function checkSignedDecision(
  evidence: Evidence,
  recorded: RecordedDecision,
): Promise<boolean> {
  const { reason, signature } = getDecisionContent(evidence, recorded);
  if (!signature) return false;
  const verified = await compactVerify(
    signature.jws,
    { ...signature.key },
    {
      algorithms: signatureAlgorithms,
    },
  )
    .then(({ payload, protectedHeader: { kid } }) => ({
      kid,
      claims: JSON.parse(new TextDecoder().decode(payload)),
    }))
    .catch(() => undefined);
  assertRecord(
    verified?.kid === signature.keyId,
    `JWS of decision ${recorded.id} does not verify with key ${signature.keyId}.`,
  );

  const { iss, aud, sub, exp, decision } = validateShape(
    StoredClaims,
    verified.claims,
    "signed decision",
  );
  const { id, digest, role, verdict, principal, via, provenance, decidedAt } = recorded;
  const { ledger, review } = evidence.record;
  // An alias cannot be resolved offline, so only the presence of `onBehalfOf` is compared.
  const { onBehalfOf, ...signedFields } = decision;
  assertRecord(
    toCanonicalJson([iss, aud, sub, onBehalfOf !== undefined, { provenance, ...signedFields }]) ===
      toCanonicalJson([
        via ?? principal,
        ledger,
        review,
        via !== undefined,
        { id, digest, role, verdict, reason, provenance },
      ]),
    `JWS claims are for another decision: iss ${iss}, aud ${aud}, sub ${sub} or the body of decision ${decision.id} differs from recorded decision ${id}.`,
  );
  assertRecord(
    verdictTraits[verdict].isObjection || Date.parse(decidedAt) < exp * 1000 + commitGracePeriodMs,
    `JWS had expired: claim exp is ${exp}, and decidedAt is ${decidedAt}.`,
  );
  return true;
}
