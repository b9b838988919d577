import { ApplicationFailure } from "@temporalio/activity";
import { HttpClient } from "../../connectors/http/client.ts";
import { Secrets } from "../../connectors/secrets.ts";
import { parseDurationMs } from "../../domain/values.ts";
import {
  type Channel,
  type DeliveryFailure,
  deferNotifications,
  deleteNotifications,
  findBurstEndTime,
  listCurrentChannels,
  listDueNotifications,
  type Notification,
  recordDelivery,
  recordDeliveryFailure,
} from "../../ledger/index.ts";
import { runWithHeartbeat } from "../heartbeat.ts";
import type { Services } from "../services.ts";
import { type Batch, buildMessage, buildWebhookMessage, iterateDueBatches } from "./batches.ts";
import { type SendContext, sendMail, sendSlackMessage, sendWebhook } from "./senders.ts";

type DeliveryServices = Pick<Services, "ledger" | "environment" | "log" | "publicUrl">;

/** No send starts after this duration, so that worker shutdown is not delayed for long. */
const maxRunDurationMs = 5000;

/**
 * The Temporal activity. Returns whether more notifications may be due, and throws if a send fails.
 */
export function deliverNotifications(services: Services, channel: string): Promise<boolean> {
  return runWithHeartbeat(() => deliverDueNotifications(services, channel));
}

export async function deliverDueNotifications(
  services: DeliveryServices,
  name: string,
): Promise<boolean> {
  const { ledger, log } = services;
  const channel = (await listCurrentChannels(ledger)).find((channel) => channel.name === name);
  if (!channel) return false;
  const deadline = performance.now() + maxRunDurationMs;
  const httpClient = new HttpClient(services.environment);
  try {
    for await (const batch of iterateDueBatches(ledger, channel)) {
      if (performance.now() > deadline) return true;
      const [{ kind, recipient }] = batch;
      const burstEndTime = kind === "turn" && (await findBurstEndTime(ledger, channel, recipient));
      if (burstEndTime) {
        await deferNotifications(ledger, batch, burstEndTime);
        continue;
      }
      const {
        included,
        deferred = [],
        failure,
      } = await sendBatch(services, channel, batch, httpClient);
      await deferNotifications(ledger, deferred);
      await deleteNotifications(
        ledger,
        batch.filter(
          (notification) => !included.includes(notification) && !deferred.includes(notification),
        ),
      );
      if (failure) {
        await recordDeliveryFailure(ledger, channel, included, failure);
        log.warn({ channel: name, cause: failure.reason }, "A notification could not be delivered");
        // Omit `failure.reason`: it may contain an address or title, which must stay out of
        // Temporal's history.
        throw ApplicationFailure.nonRetryable(
          `The channel ${name} could not deliver, and will retry. GET /v1/notifications returns the cause.`,
          "Undelivered",
        );
      }
      if (included.length > 0) await recordDelivery(ledger, channel, included);
    }
    return (await listDueNotifications(ledger, channel, 1)).length > 0;
  } finally {
    httpClient.close();
  }
}

/**
 * `included` are the notifications in the message. Those neither `included` nor `deferred` are
 * obsolete.
 */
async function sendBatch(
  { ledger, environment, publicUrl }: DeliveryServices,
  channel: Channel,
  batch: Batch,
  httpClient: HttpClient,
): Promise<{ included: Notification[]; deferred?: Notification[]; failure?: DeliveryFailure }> {
  const { definition } = channel;
  const secrets = new Secrets(environment);
  const createSendContext = (): SendContext => {
    const signal = AbortSignal.timeout(parseDurationMs(definition.timeout));
    return { environment, httpClient, secrets, signal };
  };
  try {
    if (definition.type === "webhook") {
      const message = await buildWebhookMessage(ledger, batch[0], publicUrl);
      return {
        included: batch,
        failure: await sendWebhook(definition, message, createSendContext()),
      };
    }
    if (definition.type === "slack-app") {
      const { sendSlackBatch } = await import("../slack/delivery.ts");
      return await sendSlackBatch(ledger, definition, batch, secrets, requirePublicUrl(publicUrl));
    }
    const { message, ...partition } = await buildMessage(
      ledger,
      channel,
      batch,
      requirePublicUrl(publicUrl),
    );
    if (!message) return partition;
    const pendingSend =
      definition.type === "smtp"
        ? sendMail(definition, message, createSendContext())
        : sendSlackMessage(definition, message, createSendContext());
    return { ...partition, failure: await pendingSend };
  } catch (error) {
    return { included: batch, failure: { reason: secrets.formatError(error) } };
  }
}

function requirePublicUrl(publicUrl: string | undefined): string {
  if (publicUrl) return publicUrl;
  throw new Error("COUNTERSIGN_PUBLIC_URL is not set on the worker; it is required for links");
}
