import type { ListenerServices } from "../activities/slack/socket.ts";
import { findSlackApp } from "../domain/policy/slack.ts";
import { readCurrentConfiguration } from "../ledger/index.ts";

/** This worker's connection to the Slack app in the configuration. Without one, the SDK is not loaded. */
export class SlackListener {
  readonly #services: ListenerServices;
  #listener?: { key: string; controller: AbortController; stopped: Promise<void> };

  constructor(services: ListenerServices) {
    this.#services = services;
  }

  /** Starts, restarts or stops the listener if the app's definition has changed. */
  async applyConfiguration(): Promise<void> {
    const definition = findSlackApp(await readCurrentConfiguration(this.#services.ledger));
    const key = JSON.stringify(definition);
    if (key === this.#listener?.key) return;
    await this.stop();
    if (!definition) return;
    const { listenForInteractions } = await import("../activities/slack/socket.ts");
    const controller = new AbortController();
    const stopped = listenForInteractions(this.#services, definition, controller.signal);
    this.#listener = { key, controller, stopped };
  }

  async stop(): Promise<void> {
    this.#listener?.controller.abort();
    await this.#listener?.stopped;
    this.#listener = undefined;
  }
}
