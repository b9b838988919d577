import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { startMailpit } from "../support/mailpit.ts";
import {
  createOperation,
  createTimeoutSignal,
  openTestDestination,
  openUnmanagedDestination,
  testConformance,
} from "./support.ts";

const mailpit = await startMailpit(["--smtp-allowed-recipients=@example\\.com$"]);
afterAll(mailpit.stop);

const from = "Events <events@example.com>";
const definition = { type: "smtp", host: mailpit.host, port: mailpit.port, tls: "none", from };
const listMailsBySubject = async (subject: string) =>
  (await mailpit.messages()).filter((mail) => mail.Subject === subject);

describe("smtp conforms", () =>
  testConformance(() => ({
    server: mailpit,
    open: (proxy) => openUnmanagedDestination({ ...definition, ...proxy }),
    action: (subject) => createOperation("ada@example.com", { subject, text: "Hello" }).action,
    refusedAction: (subject) =>
      createOperation("ada@elsewhere.example", { subject, text: "Hello" }).action,
    effects: async (subject) => (await listMailsBySubject(subject)).length,
  })));

test("the approved mail arrives unchanged, with its operation ID as Message-ID", async () => {
  const text = "Première\r\n.\r\nMAIL FROM:<x@example.com>\r\n";
  const operation = createOperation("E17", {
    to: ["a@example.com"],
    bcc: "b@example.com",
    subject: "Café",
    text,
  });
  expect(
    (await (await openTestDestination(definition)).send(operation, createTimeoutSignal())).result,
  ).toBe("applied");
  const [mail] = await listMailsBySubject("Café");
  expect(await mailpit.message(mail!.ID)).toMatchObject({
    MessageID: `${operation.operationId}@example.com`,
    From: { Name: "Events", Address: "events@example.com" },
    To: [{ Address: "a@example.com" }],
    Bcc: [{ Address: "b@example.com" }],
    Text: text,
  });
});

test("a mail that only some recipients got is incomplete, and the receipt names the others", async () => {
  const to = ["a@example.com", "b@elsewhere.example"];
  const operation = createOperation("E17", { to, subject: "Partial", text: "Hello" });
  expect(
    await (await openTestDestination(definition)).send(operation, createTimeoutSignal()),
  ).toMatchObject({
    result: "incomplete",
    evidence: {
      accepted: [to[0]],
      rejected: [to[1]],
      reason: expect.stringMatching(/1 of 2 recipients: 550/),
    },
  });
  expect(await listMailsBySubject("Partial")).toHaveLength(1);
});

test.each([
  [{ subject: "Hi\r\nBcc: b@example.com" }, "/subject"],
  [{ subject: "=?utf-8?B?T3RoZXI=?=" }, "/subject"],
  [{ to: "a@example.com\r\nBcc: b@example.com" }, "/to"],
  [{ to: "a@example.com, b@example.com" }, "/to"],
  [{ text: { path: "package.json" } }, "/text"],
  [{ html: { href: mailpit.url } }, "/html"],
  [{ attachments: [{ path: "package.json" }] }, "/attachments"],
  [{ from: "boss@example.com" }, "/from"],
])("a payload with %j is refused, and nothing is sent", async (fields, pointer) => {
  const initialCount = (await mailpit.messages()).length;
  const operation = createOperation("a@example.com", { subject: "Hi", text: "Hello", ...fields });
  expect(
    await (await openTestDestination(definition)).send(operation, createTimeoutSignal()),
  ).toMatchObject({
    result: "refused",
    evidence: { reason: expect.stringContaining(pointer) },
  });
  expect(await mailpit.messages()).toHaveLength(initialCount);
});

test("by default nothing is sent to a server without TLS", async () => {
  const destination = await openTestDestination({ ...definition, tls: undefined });
  const operation = createOperation("a@example.com", { subject: "In clear", text: "Hello" });
  expect((await destination.send(operation, createTimeoutSignal())).result).toBe("unsent");
  expect(await listMailsBySubject("In clear")).toEqual([]);
});

test("the correct password sends, and an incorrect one is refused", async () => {
  const directory = await mkdtemp(join(tmpdir(), "countersign-smtp-"));
  await writeFile(join(directory, "users"), "ada:hunter2\n");
  const authenticatedServer = await startMailpit([
    `--smtp-auth-file=${join(directory, "users")}`,
    "--smtp-auth-allow-insecure",
  ]);
  onTestFinished(() => authenticatedServer.stop().then(() => rm(directory, { recursive: true })));
  const sendWithPassword = async (PASSWORD: string) => {
    const login = { port: authenticatedServer.port, user: "ada", password: "${PASSWORD}" };
    const destination = await openTestDestination({ ...definition, ...login }, { PASSWORD });
    return (
      await destination.send(
        createOperation("a@example.com", { subject: "Hi", text: "" }),
        createTimeoutSignal(),
      )
    ).result;
  };
  expect([await sendWithPassword("wrong"), await sendWithPassword("hunter2")]).toEqual([
    "refused",
    "applied",
  ]);
  expect(await authenticatedServer.messages()).toHaveLength(1);
});
