import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";

// A user's COUNTERSIGN_TEMPORAL_MODULE. Its codec throws on a payload that it did not encode.

const key = Buffer.alloc(32, 7);

function encryptPayload({ metadata, data }) {
  const iv = randomBytes(16);
  return {
    metadata: { encoding: Buffer.from("binary/encrypted"), inner: metadata.encoding, iv },
    data: createCipheriv("aes-256-ctr", key, iv).update(data ?? Buffer.alloc(0)),
  };
}

function decryptPayload({ metadata, data }) {
  return {
    metadata: { encoding: metadata.inner },
    data: createDecipheriv("aes-256-ctr", key, metadata.iv).update(data ?? Buffer.alloc(0)),
  };
}

export const payloadCodecs = [
  {
    encode: async (payloads) => payloads.map(encryptPayload),
    decode: async (payloads) => payloads.map(decryptPayload),
  },
];

/** The `traceparent` header of each activity that had one, as `[activityType, value]`. */
export const tracedActivities = [];

export const activityInterceptors = [
  ({ info }) => ({
    inbound: {
      execute(input, next) {
        const { data } = input.headers.traceparent ?? {};
        if (data) tracedActivities.push([info.activityType, JSON.parse(Buffer.from(data))]);
        return next(input);
      },
    },
  }),
];
