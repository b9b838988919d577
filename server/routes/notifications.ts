import { ChannelList, type ChannelStatus } from "../../domain/api/channel-status.ts";
import { formatIsoTime } from "../../domain/values.ts";
import {
  type Channel,
  countNotifications,
  discardAbandonedNotifications,
  getFeedEndPosition,
  type Ledger,
  listAbandonedNotifications,
  listCurrentChannels,
  resendNotifications,
} from "../../ledger/index.ts";
import type { Api } from "../api.ts";

export function addNotificationRoutes(api: Api): void {
  const { ledger } = api.services;

  api.addRoute({
    method: "GET",
    path: "/v1/notifications",
    summary: "Read the status of each notification channel",
    isAdminOnly: true,
    reply: ChannelList,
    handle: () => readChannelList(ledger),
  });

  api.addRoute({
    method: "POST",
    path: "/v1/notifications/{channel}/retry",
    summary: "Send a channel's failing and abandoned notifications now",
    isAdminOnly: true,
    reply: ChannelList,
    async handle({ params }) {
      await resendNotifications(ledger, params.channel);
      return readChannelList(ledger);
    },
  });

  api.addRoute({
    method: "DELETE",
    path: "/v1/notifications/{channel}/abandoned",
    summary: "Discard a channel's abandoned notifications",
    isAdminOnly: true,
    reply: ChannelList,
    async handle({ params }) {
      await discardAbandonedNotifications(ledger, params.channel);
      return readChannelList(ledger);
    },
  });
}

async function readChannelList(ledger: Ledger): Promise<ChannelList> {
  const channels = await listCurrentChannels(ledger);
  const feedEndPosition = await getFeedEndPosition(ledger);
  const statuses = channels.map((channel) => readChannelStatus(ledger, channel, feedEndPosition));
  return { channels: await Promise.all(statuses) };
}

async function readChannelStatus(
  ledger: Ledger,
  channel: Channel,
  feedEndPosition: number,
): Promise<ChannelStatus> {
  const { name, definition, position, abandoned, delivered_at, failed_at, failure } = channel;
  const { failingSince, ...counts } = await countNotifications(ledger, channel);
  return {
    name,
    type: definition.type,
    unread: feedEndPosition - position,
    ...counts,
    failingSince: failingSince ? formatIsoTime(failingSince) : undefined,
    abandoned,
    oldestAbandoned: abandoned > 0 ? await listAbandonedNotifications(ledger, name) : [],
    lastDeliveredAt: delivered_at ? formatIsoTime(delivered_at) : undefined,
    lastFailure: failed_at ? { at: formatIsoTime(failed_at), reason: failure ?? "" } : undefined,
  };
}
