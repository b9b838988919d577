import { hashJson } from "../../domain/digest.ts";
import { sealContent } from "../../domain/review/events.ts";
import { verifyRecord } from "../../domain/verification/record.ts";
import { Signer } from "../../domain/verification/signer.ts";

/** Simulates a dishonest server, or any third party when the auditor pins no key. */
export const forgerySigner = new Signer(Buffer.alloc(32, 7).toString("base64"));

export function recomputeChain(record) {
  let previous = null;
  const events = record.events.map(({ chain, at, event, signature }, index) => {
    const entry = { chain, seq: index + 1, at, event, previous };
    previous = hashJson(entry);
    return { ...entry, hash: previous, signature };
  });
  return { ...record, events };
}

export function resignRecord(record) {
  const events = recomputeChain(record).events.map((entry) => ({
    ...entry,
    signature: forgerySigner.signText(entry.hash),
  }));
  return forgerySigner.sign({ ...record, events });
}

/** Replaces the content that `event[key]` names, and updates its digest to match. */
export function replaceContent(record, event, transform: (value) => unknown, key = "content") {
  const { salt, value } = record.contents[event[key]];
  const changed = transform(value);
  delete record.contents[event[key]];
  event[key] = sealContent(changed as never, salt).digest;
  record.contents[event[key]] = { salt, value: changed };
}

/** Returns the event index and cause of the verification failure, or undefined if `record` verifies. */
export async function findVerificationError(record) {
  try {
    await verifyRecord(record);
    return undefined;
  } catch (error) {
    if (error.name !== "VerificationError") throw error;
    return { event: error.event, cause: error.message };
  }
}

/** Returns the entry at `index` among the events of `type`. */
export function findEntry(record, type: string, index = 0) {
  return record.events.filter(({ event }) => event.type === type).at(index);
}

export function removeEntry(record, entry) {
  record.events.splice(record.events.indexOf(entry), 1);
}
