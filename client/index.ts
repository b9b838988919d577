export type { ChannelStatus } from "../domain/api/channel-status.ts";
export type { Context } from "../domain/api/context.ts";
export type { DestinationStatus } from "../domain/api/destination-status.ts";
export type {
  Change,
  ConfigurationVersion,
  GrantVersion,
  RoleTenure,
  Validity,
} from "../domain/api/history.ts";
export type { Pause } from "../domain/api/pause.ts";
export type {
  DecisionReceipt,
  Feed,
  FeedEntry,
  Identity,
  Queue,
  ReviewPage,
  RoundView,
  Timeline,
} from "../domain/api/queries.ts";
export type {
  Action,
  Decision,
  Lease,
  Outcome,
  Proposal,
  Revision,
} from "../domain/api/requests.ts";
export type {
  Choice,
  Execution,
  Explanation,
  Flag,
  Review,
  RevisionPreview,
  Seat,
  ShownDecision,
  Status,
} from "../domain/api/review.ts";
export { hasResult, isFinished } from "../domain/api/review-result.ts";
export type { OperatorTask, TaskKind, WorkItem, WorkList } from "../domain/api/work-list.ts";
export type { Configuration } from "../domain/config/configuration.ts";
export type { Display } from "../domain/config/display.ts";
export type { Delegation } from "../domain/policy/stored-reviewers.ts";
export type { Verdict } from "../domain/policy/verdict.ts";
export { formatPerson, formatReasonFor, type Names } from "../domain/presentation/people.ts";
export { formatReason } from "../domain/presentation/reasons.ts";
export type { Principal } from "../domain/principal.ts";
export type { Entry, ReviewEvent } from "../domain/review/events.ts";
export type { ExecutionStatus, Packet } from "../domain/review/packet.ts";
export type { Reason } from "../domain/review/reason.ts";
export type { Json } from "../domain/values.ts";
export type { ReviewRecord } from "../domain/verification/record-format.ts";
export { Countersign, type ReviewFilter, type WaitOptions } from "./countersign.ts";
export { CountersignError, type ErrorCode } from "./error.ts";
export { IncompleteError, NothingHappened } from "./gate/call.ts";
export { type GuardCallOptions, type GuardOptions, guard } from "./gate/guard.ts";
export type { GateResult } from "./gate/result.ts";
export type { HistoryResult } from "./history.ts";
export type { CallOptions, ClientOptions } from "./transport.ts";
