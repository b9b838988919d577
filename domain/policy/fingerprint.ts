import type { DestinationDefinition } from "../config/destinations.ts";
import type { Stage } from "../config/policy.ts";
import { hashJson, toCanonicalJson } from "../digest.ts";
import type { SendTerms } from "../review/packet.ts";
import type { StoredPolicy } from "./stored-policy.ts";

// Approvals bind to who must agree, where the action goes and what is sent. Tuning is left out.

export const destinationTuningKeys = new Set([
  ...["timeout", "backoff", "maxSends", "lease", "concurrency", "rateLimit", "retryableStatuses"],
  ...["job", "lookup", "fence", "fenceAfter", "deduplicatesFor"],
  ...["match", "successStatuses", "refusals", "allowNoRows"],
]);

export function getDestinationFingerprint(definition: DestinationDefinition): string {
  const entries = Object.entries(definition).filter(([key]) => !destinationTuningKeys.has(key));
  return hashJson(Object.fromEntries(entries));
}

/** Equal for two policies that differ only in `escalate.after`. */
export function getPolicyFingerprint(policy: StoredPolicy): string {
  const omitTuning = (stage: Pick<Stage, "escalate">): object => ({
    ...stage,
    escalate: stage.escalate?.to,
  });
  return toCanonicalJson({
    ...omitTuning(policy),
    stages: policy.stages?.map(omitTuning),
  });
}

/** Equal for two sets of terms that differ only in the wording of messages. */
export function getTermsFingerprint({
  targetPattern,
  exclusive,
  preconditions,
}: SendTerms): string {
  return toCanonicalJson({
    targetPattern,
    exclusive,
    preconditions: preconditions?.map(({ key, expression, overridable = false }) => [
      key,
      expression,
      overridable,
    ]),
  });
}
