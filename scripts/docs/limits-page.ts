import { maxExpandedSize } from "../../cli/yaml-file.ts";
import { maxEvidenceLength } from "../../connectors/secrets.ts";
import { maxBodyBytes, maxDepth } from "../../domain/api/validation.ts";
import { validationTimeoutMs } from "../../domain/config/payload-schema.ts";
import { maxSelectedFields } from "../../domain/context-fields.ts";
import { maxRecordBytes } from "../../domain/review/record-size.ts";
import { maxContextKeyBytes } from "../../domain/values.ts";
import { lockWaitTimeoutMs } from "../../ledger/database/lock-retry.ts";
import { maxDelegations } from "../../ledger/principals/delegations.ts";
import { maxPageBytes } from "../../ledger/reviews/queries.ts";
import { maxIndexTerms, maxQueryTerms } from "../../ledger/search/terms.ts";
import { maxCallRequests, maxRequests, timeWindow } from "../../server/request-limit.ts";
import { maxConcurrentReadsPerQueue } from "../../worker/context-poller.ts";
import { maxSignatureLength } from "../../workflows/messages.ts";
import { formatNumber, renderTemplate } from "./markdown.ts";

const limits: Record<string, number> = {
  lockWaitTimeoutMs,
  maxBodyBytes,
  maxCallRequests,
  maxConcurrentReadsPerQueue,
  maxContextKeyBytes,
  maxDelegations,
  maxDepth,
  maxEvidenceLength,
  maxExpandedSize,
  maxIndexTerms,
  maxPageBytes,
  maxQueryTerms,
  maxRecordBytes,
  maxRequests,
  maxSelectedFields,
  maxSignatureLength,
  timeWindow,
  validationTimeoutMs,
};

function getLimit(name: string): number {
  if (limits[name] === undefined) throw new Error(`There is no limit ${name}.`);
  return limits[name];
}

export function renderLimitsPage(): string {
  return renderTemplate("limits.md", {
    number: (name) => formatNumber(getLimit(name)),
    bytes: (name) => `${getLimit(name) / 2 ** 20} MiB`,
    seconds: (name) => `${getLimit(name) / 1000} seconds`,
  });
}
