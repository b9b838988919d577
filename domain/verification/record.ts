import { z } from "zod";
import { hashJson } from "../digest.ts";
import { ReviewEvent } from "../review/events.ts";
import type { ReviewState } from "../review/state.ts";
import { checkReplayComplete, replayEvent } from "./event-checks.ts";
import { Evidence } from "./evidence.ts";
import { ReviewRecord, SignedEntry } from "./record-format.ts";
import { createReplay } from "./replay.ts";
import { checkSignedDecision } from "./signed-decisions.ts";
import { hasValidSignature, isValidSignature } from "./signer.ts";
import { assertRecord, validateShape, withErrorLocation } from "./verification-error.ts";

export interface VerifiedRecord {
  evidence: Evidence;
  /** The review's state after its last event. */
  state: ReviewState;
  signedDecisions: number;
}

/** Events are validated individually, so that the error for a malformed one has its index. */
const RecordEnvelope = ReviewRecord.extend({ events: z.array(z.unknown()) });
const ChainEntry = SignedEntry.extend({ event: ReviewEvent });
type ChainEntry = z.infer<typeof ChainEntry>;

/** Checks a record's consistency and signatures. Throws a `VerificationError` at the first failure. */
export function verifyRecord(value: unknown): Promise<VerifiedRecord> {
  const record = validateShape(RecordEnvelope, value, "record") as ReviewRecord;
  return withErrorLocation({ review: record.review }, async () => {
    // The record's signature covers every event. Event signatures are needed only to locate a change.
    const isRecordSigned = hasValidSignature(record);
    const { events } = record;
    for (const index of events.keys())
      await withErrorLocation({ event: index + 1 }, () =>
        checkChainEntry(record, index, isRecordSigned),
      );

    const evidence = new Evidence(record);
    const replay = createReplay(evidence);
    let signedDecisions = 0;
    for (const entry of events as ChainEntry[]) {
      await withErrorLocation({ event: entry.seq }, async () => {
        evidence.checkEntryContents(entry);
        replayEvent(replay, entry.event, entry.at);
        const { event } = entry;
        const isDecision = event.type === "decided" || event.type === "followed-up";
        if (isDecision && (await checkSignedDecision(evidence, event))) signedDecisions += 1;
      });
    }
    await withErrorLocation({ event: events.length + 1 }, () => {
      assertRecord(
        isRecordSigned,
        `Record signature is invalid: events is truncated at length ${events.length}, or a field outside events was altered.`,
      );
      checkReplayComplete(replay);
    });
    evidence.checkAllContentsReferenced();
    return { evidence, state: replay.state, signedDecisions };
  });
}

function checkChainEntry(
  { events, review, signer }: ReviewRecord,
  index: number,
  isRecordSigned: boolean,
): void {
  const { hash, signature, ...entry } = validateShape(ChainEntry, events[index], "event");
  assertRecord(
    entry.seq === index + 1,
    `Event seq is ${entry.seq}; expected ${index + 1}. Events were removed, added or reordered.`,
  );
  const computedHash = hashJson(entry);
  assertRecord(
    computedHash === hash,
    `Event was altered: hash is ${hash}; computed ${computedHash}.`,
  );
  assertRecord(
    entry.chain === `review/${review}`,
    `Event chain is ${entry.chain}; expected review/${review}.`,
  );
  assertRecord(
    isRecordSigned || isValidSignature(hash, signature, signer),
    `Event signature is invalid for signer ${signer}: the chain was rewritten from this event on.`,
  );
  const previousHash = events[index - 1]?.hash ?? null;
  assertRecord(
    entry.previous === previousHash,
    `Event field previous is ${entry.previous}; expected ${previousHash}.`,
  );
}
