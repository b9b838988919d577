import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { hostname } from "node:os";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { getGreetingName } from "../../connectors/smtp/destination.ts";
import { createOperation, createTimeoutSignal, openTestDestination } from "./support.ts";

const from = "Events <events@example.com>";

/** Sends one mail to a server that answers the content with `finalReply`, or closes the connection. */
async function sendMail(finalReply: string | undefined, recipientReply = "250 ok") {
  const commands: string[] = [];
  const server = createServer((socket) => {
    let isInContent = false;
    socket.write("220 ready\r\n");
    createInterface(socket)
      .on("error", () => {})
      .on("line", (line) => {
        if (isInContent && line === ".") socket.end(finalReply ? `${finalReply}\r\n` : "");
        if (isInContent) return;
        commands.push(line);
        isInContent = line === "DATA";
        const reply = line.startsWith("RCPT") ? recipientReply : "250 ok";
        socket.write(`${isInContent ? "354 continue" : reply}\r\n`);
      });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const { port } = server.address() as AddressInfo;
  const destination = await openTestDestination({
    type: "smtp",
    host: "127.0.0.1",
    port,
    tls: "none",
    from,
  });
  const operation = createOperation("ada@example.com", { subject: "Hi", text: "Hello" });
  return { ...(await destination.send(operation, createTimeoutSignal())), commands };
}

test.each([
  ["250 queued", "applied"],
  ["454 Throttling failure: maximum sending rate exceeded", "unsent"],
  ["554 rejected", "refused"],
  ["354 unexpected", "unknown"],
  [undefined, "unknown"],
])("the reply %s to the content is %s", async (finalReply, expected) => {
  expect((await sendMail(finalReply)).result).toBe(expected);
});

test.each([
  ["450 greylisted", true],
  ["421 shutting down", undefined],
])("the reply %s to a recipient has isDeferred %s", async (reply, expected) => {
  const { result, isDeferred } = await sendMail("250 queued", reply);
  expect([result, isDeferred]).toEqual(["unsent", expected]);
});

test("the greeting has a fully qualified name", async () => {
  expect((await sendMail("250 queued")).commands[0]).toBe(
    `EHLO ${getGreetingName(hostname(), from)}`,
  );
  const hostNames = ["worker-1.example.net", "4f2a9c", "10.0.0.7", "laptop.local"];
  expect(hostNames.map((name) => getGreetingName(name, from))).toEqual([
    "worker-1.example.net",
    "example.com",
    "example.com",
    "example.com",
  ]);
});
