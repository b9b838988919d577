import type { ExecutionStatus } from "../../domain/review/packet.ts";
import type { RecordedStatus } from "../../domain/review/reason.ts";
import type { VerifiedRecord } from "../../domain/verification/record.ts";

export interface RecordSummary {
  review: string;
  result: "intact" | "intact, content erased";
  status: RecordedStatus;
  execution: ExecutionStatus;
  operationId?: string;
  events: number;
  signedDecisions: number;
  exportedAt: string;
}

export function summarizeVerification({
  evidence,
  state,
  signedDecisions,
}: VerifiedRecord): RecordSummary {
  const { review, events, exportedAt } = evidence.record;
  return {
    review,
    result: evidence.hasErasures ? "intact, content erased" : "intact",
    status: state.status,
    execution: state.attempt?.status ?? "none",
    operationId: state.attempt?.operationId,
    events: events.length,
    signedDecisions,
    exportedAt,
  };
}
