import { defaultPayloadConverter, type Payload, type PayloadConverter } from "@temporalio/workflow";

/** Signals are decoded before any handler runs, so a decoding error would stall the workflow permanently. */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  fromPayload<T>(payload: Payload): T {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      return undefined as T;
    }
  },
};
