import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { type WebSocket, WebSocketServer } from "ws";

// A mock of Slack, written from docs.slack.dev: the Web API methods that Countersign calls, Block
// Kit's limits, Socket Mode's envelopes, and the block_actions and view_submission payloads.

export const botToken = "xoxb-the-mock-bot-token";
export const appToken = "xapp-the-mock-app-token";

export interface MockMessage {
  user: string;
  channel: string;
  ts: string;
  text: string;
  blocks: any[];
}

function listNodes(value: any): any[] {
  return typeof value === "object" && value !== null
    ? [value, ...Object.values(value).flatMap(listNodes)]
    : [];
}

/** The text that a Slack client displays for `blocks`. */
export function getVisibleText({ blocks }: { blocks: any[] }): string {
  return listNodes(blocks)
    .flatMap(({ text }) => (typeof text === "string" ? text : []))
    .join("\n");
}

export function listButtons({ blocks }: MockMessage): any[] {
  return listNodes(blocks).filter(({ type }) => type === "button");
}

function areBlocksValid(blocks: any[]): boolean {
  return (
    blocks.length <= 50 &&
    listNodes(blocks).every(({ type, text, value, elements }) => {
      if (type === "button") return text.text.length <= 75 && value.length <= 2000;
      if (type === "section") return text.text.length <= 3000;
      if (type === "text") return text.length > 0;
      return elements?.length !== 0;
    })
  );
}

export async function startSlack() {
  const sockets: WebSocket[] = [];
  const pendingAcks = new Map<string, (payload: any) => void>();
  const triggers = new Map<string, string>();
  let envelopeCount = 0;

  /** Slack may send each envelope on any of the app's connections. Resolves with the ack's payload. */
  const sendEnvelope = (payload: any) =>
    new Promise<any>((resolve) => {
      const envelope_id = randomUUID();
      pendingAcks.set(envelope_id, resolve);
      const accepts_response_payload = payload.type === "view_submission";
      sockets[envelopeCount++ % sockets.length]!.send(
        JSON.stringify({ type: "interactive", envelope_id, payload, accepts_response_payload }),
      );
    });

  const slack = {
    apiUrl: "",
    sockets,
    messages: [] as MockMessage[],
    ephemerals: [] as { user: string; blocks: any[] }[],
    modals: [] as { user: string; view: any }[],
    calls: [] as string[],
    maxBlocksLength: 13_000,
    /** Replaces the next response of a method. `apply` performs the call. */
    overrides: new Map<string, (response: ServerResponse, apply: () => object) => unknown>(),
    listMessages: (user: string) => slack.messages.filter((message) => message.user === user),
    pressButton(user: string, { channel, ts }: MockMessage, button: any) {
      const trigger_id = randomUUID();
      triggers.set(trigger_id, user);
      return sendEnvelope({
        type: "block_actions",
        team: { id: "T01", domain: "example" },
        user: { id: user, username: "someone", team_id: "T01" },
        container: { type: "message", message_ts: ts, channel_id: channel, is_ephemeral: false },
        trigger_id,
        actions: [{ ...button, block_id: "b1", action_ts: `${envelopeCount}.000100` }],
      });
    },
    submitModal({ user, view }: { user: string; view: any }, value: string | null) {
      const { block_id, element } = view.blocks.find(({ type }) => type === "input");
      const values = { [block_id]: { [element.action_id]: { type: element.type, value } } };
      return sendEnvelope({
        type: "view_submission",
        team: { id: "T01", domain: "example" },
        user: { id: user, username: "someone", team_id: "T01" },
        view: { ...view, id: "V01", state: { values } },
      });
    },
    stop() {
      for (const socket of sockets) socket.terminate();
      server.close().closeAllConnections();
    },
  };

  const methods: Record<string, (input: any) => object> = {
    "apps.connections.open": () => ({ url: slack.apiUrl.replace("http", "ws") }),
    "chat.postMessage"({ channel: user, text, blocks }) {
      const ts = `1900000000.${String(slack.messages.length).padStart(6, "0")}`;
      const channel = `D${user}`;
      slack.messages.push({ user, channel, ts, text, blocks });
      return { channel, ts };
    },
    // For a direct message, `channel` must be the conversation's ID, and not the user's.
    "chat.update"({ channel, ts, text, blocks }) {
      const message = slack.messages.find((other) => other.channel === channel && other.ts === ts);
      if (!message) return { ok: false, error: "message_not_found" };
      Object.assign(message, { text }, blocks && { blocks });
      return { channel, ts };
    },
    "chat.postEphemeral"({ user, blocks }) {
      slack.ephemerals.push({ user, blocks });
      return { message_ts: "1900000000.999999" };
    },
    "views.open"({ trigger_id, view: json }) {
      const [user, view] = [triggers.get(trigger_id), JSON.parse(json)];
      if (!user || !triggers.delete(trigger_id)) return { ok: false, error: "invalid_trigger_id" };
      const isValid = view.title.text.length <= 24 && view.private_metadata.length <= 3000;
      if (!isValid || !areBlocksValid(view.blocks))
        return { ok: false, error: "invalid_arguments" };
      slack.modals.push({ user, view });
      return { view };
    },
  };

  const server = createServer(async (request, response) => {
    const method = request.url!.replace("/api/", "");
    const input = Object.fromEntries(new URLSearchParams(await text(request)));
    slack.calls.push(method);
    const apply = () => {
      const token = method === "apps.connections.open" ? appToken : botToken;
      const blocks = input.blocks && JSON.parse(input.blocks);
      if (request.headers.authorization !== `Bearer ${token}`)
        return { ok: false, error: "invalid_auth" };
      if (blocks && !areBlocksValid(blocks)) return { ok: false, error: "invalid_blocks" };
      if (blocks && input.blocks!.length > slack.maxBlocksLength)
        return { ok: false, error: "msg_blocks_too_long" };
      return { ok: true, ...methods[method]!({ ...input, blocks }) };
    };
    const override = slack.overrides.get(method);
    slack.overrides.delete(method);
    if (override) override(response, apply);
    else response.setHeader("content-type", "application/json").end(JSON.stringify(apply()));
  });
  new WebSocketServer({ server }).on("connection", (socket) => {
    sockets.push(socket);
    socket.on("close", () => sockets.splice(sockets.indexOf(socket), 1));
    socket.on("message", (data) => {
      const { envelope_id, payload } = JSON.parse(String(data));
      pendingAcks.get(envelope_id)?.(payload);
    });
    socket.send(JSON.stringify({ type: "hello", num_connections: sockets.length }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  slack.apiUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}/api/`;
  return slack;
}
