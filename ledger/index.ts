export { advanceCall, type CallProgress } from "./calls/advance-call.ts";
export { buildCallReply } from "./calls/reply.ts";
export { deleteWait, recordWait } from "./calls/waits.ts";
export { applyConfiguration, previewConfiguration } from "./configurations.ts";
export { eraseContextHistory } from "./contexts/erasure.ts";
export {
  countUnreadableContexts,
  listDuePulls,
  pullContextIfWatched,
  rescheduleSkewedPulls,
} from "./contexts/periodic-pulls.ts";
export { readContext } from "./contexts/queries.ts";
export { writeContext } from "./contexts/writes.ts";
export { getReviewChain } from "./database/chains.ts";
export { connectDatabase } from "./database/connection.ts";
export { isDatabaseOutage } from "./database/errors.ts";
export { readHead } from "./database/heads.ts";
export { isSqliteBusy } from "./database/sqlite-errors.ts";
export type { NotificationKind } from "./database/tables.ts";
export { retryOnConflict, runWithPrecondition } from "./database/transactions.ts";
export { checkWritable } from "./database/write-check.ts";
export { readConfigurationHistory, readGrantHistory, readRoleHistory } from "./history.ts";
export type { Ledger } from "./ledger.ts";
export {
  discardAbandonedNotifications,
  listAbandonedNotifications,
  resendNotifications,
} from "./notifications/abandoned.ts";
export { findBurstEndTime } from "./notifications/bursts.ts";
export { type Channel, listCurrentChannels } from "./notifications/channels.ts";
export {
  addNotifications,
  countNotifications,
  type DeliveryFailure,
  deferNotifications,
  deleteNotifications,
  listDueNotifications,
  type NewNotification,
  type Notification,
  recordDelivery,
  recordDeliveryFailure,
} from "./notifications/notifications.ts";
export {
  deleteSlackMessage,
  findSlackMessage,
  listAffectedSlackMessages,
  type SlackMessage,
  saveSlackMessage,
} from "./notifications/slack-messages.ts";
export { openLedger } from "./open.ts";
export { putKey, revokePrincipal } from "./principals/credentials.ts";
export { deleteDelegation, loadViewer, putDelegation } from "./principals/delegations.ts";
export { listAllPrincipals } from "./principals/directory.ts";
export {
  type Account,
  AccountSubject,
  connectAccount,
  disconnectAccount,
} from "./principals/identities.ts";
export { lockPrincipalForShare } from "./principals/locks.ts";
export { attachNames } from "./principals/names.ts";
export { getPrincipal, listPrincipals, putPrincipal } from "./principals/principals.ts";
export { applyAccessLifetime } from "./principals/provider-access.ts";
export { ProvisioningError, provisionPrincipal } from "./principals/provisioning.ts";
export { loadRelayedReviewer } from "./principals/relayed-reviewer.ts";
export {
  checkTokenHolder,
  findTokenHolder,
  issueToken,
  listTokens,
  revokeToken,
} from "./principals/tokens.ts";
export { listDestinationStatuses, repairQueues, retryDestination } from "./queues/destinations.ts";
export { executeCommand, runInTransaction } from "./reviews/command-transactions.ts";
export { editAndApprove, previewRevision } from "./reviews/edits.ts";
export { purgeErasedPages } from "./reviews/erasure.ts";
export { processFanOutPage } from "./reviews/fan-out-pages.ts";
export { hasUnrecordedSignal } from "./reviews/fan-out-signals.ts";
export { listPendingFanOuts } from "./reviews/fan-outs.ts";
export {
  type FeedPage,
  filterFeedPage,
  getFeedEndPosition,
  readFeed,
  readFeedPage,
} from "./reviews/feed.ts";
export { readCurrentConfiguration } from "./reviews/input-loader.ts";
export { listPauses, pauseSending, resumeSending } from "./reviews/pauses.ts";
export { findReviewRow } from "./reviews/persistence.ts";
export {
  buildCommandResponse,
  loadReviewView,
  readAwaitedReviewers,
  readDecision,
  readReview,
  readRound,
  readTimeline,
  readVisibleState,
} from "./reviews/queries.ts";
export { serializeRecord, serializeRecordPage } from "./reviews/record-export.ts";
export {
  eraseLegacyRecordSeed,
  readLegacyRecordSeed,
  readRecordPublicKey,
  setRecordPublicKey,
} from "./reviews/record-key.ts";
export { listUnfinishedReviews } from "./reviews/restore.ts";
export { advanceRestoreMark, RestoreMark } from "./reviews/restore-mark.ts";
export {
  claimOverdueReviews,
  deferSweep,
  isIdleReview,
  listOverdueReviews,
  type OverdueReview,
  requestSweep,
} from "./reviews/sweep-schedule.ts";
export type { CommittedCommand } from "./reviews/unit-of-work.ts";
export { ReviewWatcher } from "./reviews/watcher.ts";
export { readWorkItem, readWorkList } from "./reviews/work-list.ts";
export {
  countIncompleteOutcomes,
  countOverdueReviews,
  countTaggedReviews,
  findOldestPendingTime,
} from "./search/counts.ts";
export { buildSearchDocument } from "./search/documents.ts";
export { updateSearchIndex } from "./search/indexer.ts";
export { buildTimeTags } from "./search/periods.ts";
export { readQueue } from "./search/queue.ts";
export { readExportPage } from "./search/review-export.ts";
export { listReviews } from "./search/review-list.ts";
export { getTextIndex } from "./search/text-index.ts";
