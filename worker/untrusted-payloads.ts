import type { Headers, Payload, PayloadCodec } from "@temporalio/common";
import { maxSignalArguments } from "../workflows/messages.ts";

// Anyone on the namespace can send a workflow any payload. One that fails inside the SDK would fail
// that workflow task and every later one.

/** The metadata by which the SDK recognizes a reference to external storage. */
const referenceKeys = ["messageType", "__temporal_external_storage_reference"];
const untrustedKey = "countersign-untrusted";
/** Headers are copied to each activity, so they must stay far below Temporal's payload limit. */
const maxHeaderBytes = 16_384;

/** Limits the arguments of a start, a signal or an Update, and marks them for `createTolerantCodec`. */
export function sanitizeArguments(payloads: Payload[] | null | undefined): Payload[] {
  return (payloads ?? []).slice(0, maxSignalArguments).map((payload) => {
    const { metadata, data } = removeReference(payload);
    return { metadata: { ...metadata, [untrustedKey]: new Uint8Array() }, data };
  });
}

/** Keeps the headers that fit in `maxHeaderBytes`. */
export function sanitizeHeaders(headers: Headers | null | undefined): Headers {
  let byteCount = 0;
  const entries = Object.entries(headers ?? {}).filter(([name, { metadata, data }]) => {
    const parts = [name, data ?? "", ...Object.entries(metadata ?? {}).flat()];
    const size = parts.reduce((sum, { length }) => sum + length + 1, 0);
    if (byteCount + size > maxHeaderBytes) return false;
    byteCount += size;
    return true;
  });
  return Object.fromEntries(entries.map(([name, payload]) => [name, removeReference(payload)]));
}

/** Applies `codecs` in the SDK's order. A marked payload that they cannot decode becomes empty. */
export function createTolerantCodec(codecs: PayloadCodec[]): PayloadCodec {
  const decodePayload: (
    payload: Payload,
    context: Parameters<PayloadCodec["decode"]>[1],
  ) => Promise<Payload> = async (payload, context) => {
    const { [untrustedKey]: marker, ...metadata } = payload.metadata ?? {};
    let payloads: Payload[] = [{ ...payload, metadata }];
    try {
      for (const codec of codecs.toReversed()) payloads = await codec.decode(payloads, context);
    } catch (error) {
      if (marker === undefined) throw error;
      return {};
    }
    return payloads[0] ?? {};
  };
  return {
    async encode(payloads, context) {
      for (const codec of codecs) payloads = await codec.encode(payloads, context);
      return payloads;
    },
    decode: (payloads, context) =>
      Promise.all(payloads.map((payload) => decodePayload(payload, context))),
  };
}

function removeReference({ metadata, data }: Payload): Payload {
  const entries = Object.entries(metadata ?? {}).filter(([key]) => !referenceKeys.includes(key));
  return { metadata: Object.fromEntries(entries), data };
}
