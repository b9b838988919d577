import { z } from "zod";
import { Id, Time } from "../values.ts";

const AbandonedNotification = z.object({
  about: z.string().describe("The type of a webhook's event, or the kind of a message"),
  review: Id.optional(),
  recipient: Id.optional(),
  at: Time.describe("When its event occurred"),
});
export type AbandonedNotification = z.infer<typeof AbandonedNotification>;

/** The delivery status of a notification channel. */
export const ChannelStatus = z.object({
  name: Id,
  type: z.string(),
  unread: z.int().describe("Events that no worker has processed yet"),
  waiting: z.int().describe("Undelivered notifications that are due"),
  failing: z.int().describe("Waiting notifications with a failed delivery attempt"),
  failingSince: Time.describe("The first failed attempt among those waiting").optional(),
  abandoned: z
    .int()
    .describe("Notifications given up after 7 days, and not yet resent or discarded"),
  oldestAbandoned: z.array(AbandonedNotification).describe("Up to 20 of those"),
  lastDeliveredAt: Time.optional(),
  lastFailure: z.object({ at: Time, reason: z.string() }).optional(),
});
export type ChannelStatus = z.infer<typeof ChannelStatus>;

export const ChannelList = z.object({ channels: z.array(ChannelStatus) });
export type ChannelList = z.infer<typeof ChannelList>;
