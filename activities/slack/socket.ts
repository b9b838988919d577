import { addAbortListener } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { SocketModeClient } from "@slack/socket-mode";
import { Secrets } from "../../connectors/secrets.ts";
import type { SlackAppChannel } from "../../domain/config/notifications.ts";
import type { Services } from "../services.ts";
import { createSlackClient, silentLogger } from "./client.ts";
import { type Envelope, handleInteraction } from "./interactions.ts";

export type ListenerServices = Pick<Services, "ledger" | "temporal" | "log" | "environment">;

const backoffMs = { initial: 1000, max: 60_000 };

/**
 * Keeps a Socket Mode connection open until `signal` aborts. The SDK's own reconnection is off: it
 * ends in an unhandled rejection after a network error or a revoked token.
 */
export async function listenForInteractions(
  services: ListenerServices,
  definition: SlackAppChannel,
  signal: AbortSignal,
): Promise<void> {
  let delayMs = backoffMs.initial;
  while (!signal.aborted) {
    const secrets = new Secrets(services.environment);
    const startTime = performance.now();
    await runConnection(services, definition, secrets, signal).catch((error: unknown) => {
      const cause = secrets.formatError(error ?? "the WebSocket closed before Slack's hello");
      if (!signal.aborted) services.log.warn({ cause }, "Could not connect to Slack");
    });
    // Slack ends every connection after some hours, and that needs no backoff.
    if (performance.now() - startTime > backoffMs.max) delayMs = backoffMs.initial;
    else {
      await sleep(delayMs, undefined, { signal }).catch(() => {});
      delayMs = Math.min(2 * delayMs, backoffMs.max);
    }
  }
}

/** Resolves once the connection has closed and its interactions are handled. */
async function runConnection(
  services: ListenerServices,
  definition: SlackAppChannel,
  secrets: Secrets,
  signal: AbortSignal,
): Promise<void> {
  await using client = createSlackClient(definition, secrets);
  const socket = new SocketModeClient({
    appToken: secrets.resolveText(definition.appToken),
    autoReconnectEnabled: false,
    clientOptions: client.options,
    dispatcher: client.dispatcher,
    logger: silentLogger,
  });
  const tasks = new Set<Promise<unknown>>();
  socket.on("interactive", (envelope: Envelope) => {
    const task = handleInteraction(services, client.api, envelope)
      .catch((error: unknown) =>
        services.log.warn({ cause: secrets.formatError(error) }, "A Slack interaction failed"),
      )
      .finally(() => tasks.delete(task));
    tasks.add(task);
  });
  const disconnected = new Promise((resolve) => socket.once("disconnected", resolve));
  using _ = addAbortListener(signal, () => void socket.disconnect());
  await Promise.race([socket.start(), disconnected]);
  await disconnected;
  await Promise.all(tasks);
}
