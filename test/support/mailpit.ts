import { spawn } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { findFreePort } from "../../cli/dev/ports.ts";
import { ensureInstalled, findProgram, superviseProcess, waitForOutput } from "./programs.ts";

export interface Mail {
  ID: string;
  MessageID: string;
  Subject: string;
  From: { Name: string; Address: string };
  To: { Address: string }[];
  Cc: { Address: string }[] | null;
  Bcc: { Address: string }[] | null;
}

export interface Mailpit {
  host: string;
  /** The SMTP port. */
  port: number;
  /** The base URL of the HTTP API. */
  url: string;
  /** Newest first. */
  messages(): Promise<Mail[]>;
  message(id: string): Promise<Mail & { Text: string; HTML: string; Attachments: unknown[] }>;
  stop(): Promise<void>;
}

async function findMailpit(): Promise<string> {
  return (
    findProgram("mailpit") ??
    join(await ensureInstalled("mailpit", "mailpit", "mailpit"), "bin/mailpit")
  );
}

/** Starts a dedicated SMTP server that stores every message. `flags` are passed to Mailpit. */
export async function startMailpit(flags: string[] = []): Promise<Mailpit> {
  const executablePath = await findMailpit();
  const host = "127.0.0.1";
  const [port, apiPort] = await Promise.all([findFreePort(), findFreePort()]);
  const server = spawn(executablePath, [
    `--smtp=${host}:${port}`,
    `--listen=${host}:${apiPort}`,
    "--max=0",
    "--disable-version-check",
    "--smtp-disable-rdns",
    ...flags,
  ]);
  const stopServer = superviseProcess(server, "SIGTERM");
  const url = `http://${host}:${apiPort}`;
  const fetchJson = async (path: string) => (await fetch(`${url}/api/v1/${path}`)).json();
  await waitForOutput(server, "accessible via");
  // Mailpit prints that line before it listens, so poll the API too.
  while (server.exitCode === null && !(await fetchJson("messages").catch(() => false)))
    await sleep(20);
  return {
    host,
    port,
    url,
    messages: async () => (await fetchJson("messages?limit=100000")).messages,
    message: (id) => fetchJson(`message/${id}`),
    stop: () => stopServer(),
  };
}
