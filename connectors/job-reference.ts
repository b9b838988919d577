import type { JobError } from "../domain/review/reason.ts";
import type { Json, SendResult } from "./destination.ts";
import type { Secrets } from "./secrets.ts";

const maxJobReferenceLength = 2048;

/** The result of a send that started `job`. The ledger stores the reference, so it holds no secret. */
export function buildAcceptedResult(
  job: string,
  evidence: Json | undefined,
  secrets: Secrets,
): SendResult {
  if (job.length <= maxJobReferenceLength)
    return { result: "accepted", job: secrets.concealSecrets(job), evidence };
  const reason = `the job's reference is longer than ${maxJobReferenceLength} characters`;
  return buildJobError("oversized", { reason });
}

export function buildJobError(
  jobError: JobError,
  evidence: Json,
): { result: "unknown"; jobError: JobError; evidence: Json } {
  return { result: "unknown", jobError, evidence };
}
