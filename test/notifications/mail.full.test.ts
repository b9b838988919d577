import { afterAll, beforeAll, expect, test } from "vitest";
import { collectNotifications } from "../../activities/notifications/collection.ts";
import {
  applyConfiguration,
  executeCommand,
  listCurrentChannels,
  readCurrentConfiguration,
} from "../../ledger/index.ts";
import { startDatabases } from "../support/database.ts";
import { type Mailpit, startMailpit } from "../support/mailpit.ts";
import { createNotificationFixture, publicUrl } from "./support.ts";

let databases;
let mailpit: Mailpit;

beforeAll(async () => {
  [databases, mailpit] = await Promise.all([
    startDatabases(),
    startMailpit(["--smtp-allowed-recipients=@example\\.com$"]),
  ]);
});
afterAll(() => Promise.all([databases.stop(), mailpit.stop()]));

async function createMailFixture() {
  const mail = {
    type: "smtp",
    host: "${SMTP_HOST}",
    port: "${SMTP_PORT}",
    tls: "none",
    from: "Countersign <approvals@example.com>",
  };
  const environment = { SMTP_HOST: mailpit.host, SMTP_PORT: String(mailpit.port) };
  const fixture = await createNotificationFixture({ mail }, environment, await databases.create());
  /** Delivers the due notifications, then returns and deletes the received messages. */
  const drainMails = async () => {
    await fixture.deliverAll();
    const messages = await Promise.all(
      (await mailpit.messages()).map(({ ID }) => mailpit.message(ID)),
    );
    await fetch(`${mailpit.url}/api/v1/messages`, { method: "DELETE" });
    return messages.sort((a, b) => formatSummary(a).localeCompare(formatSummary(b)));
  };
  return {
    fixture,
    drainMails,
    drainSubjects: async () => (await drainMails()).map(formatSummary),
  };
}

const formatSummary = ({ To, Subject }) => `${To[0].Address.split("@")[0]} ${Subject}`;

test("each principal is notified once of their turn, a stale approval and the result", async () => {
  const { fixture, drainMails, drainSubjects } = await createMailFixture();
  await fixture.proposeReview("E17", { title: "Open day" });
  const firstMails = await drainMails();
  expect(firstMails.map(formatSummary)).toEqual([
    "cal Your turn: Open day",
    "fay Your turn: Open day",
  ]);
  expect(firstMails[0].Text).toContain(`Open the review: ${publicUrl}/reviews/E17`);
  expect(firstMails[0].Text).not.toContain("the payload");

  await fixture.submitDecision("E17", "fay");
  expect(await drainSubjects()).toEqual([]);
  await fixture.reviseReview("E17");
  const secondMails = await drainMails();
  expect(secondMails.map(formatSummary)).toEqual([
    "cal Your turn: Open day",
    "fay Your approval went stale: Open day",
  ]);
  expect(secondMails[1].Text).toMatch(/no longer counts[\s\S]*It is your turn, as facts/);

  await fixture.reviseReview("E17");
  expect(await drainSubjects()).toEqual(["cal Your turn: Open day", "fay Your turn: Open day"]);
  await fixture.submitDecision("E17", "cal", "ask");
  expect(await drainSubjects()).toEqual(["pat A reviewer asks for evidence: Open day"]);
  await fixture.submitDecision("E17", "fay");
  await fixture.submitDecision("E17", "cal", "reject");
  expect(await drainSubjects()).toEqual(
    ["cal", "fay", "pat"].map((recipient) => `${recipient} Finished (rejected): Open day`),
  );
  expect(await fixture.ledger.db.selectFrom("notices").selectAll().execute()).toEqual([]);
});

test("a reviewer who has not decided is reminded once, and a lapsed approval is notified", async () => {
  const { fixture, drainSubjects } = await createMailFixture();
  await fixture.proposeReview("E17");
  await drainSubjects();
  await fixture.submitDecision("E17", "fay");
  fixture.advanceClock("239m");
  expect(await drainSubjects()).toEqual([]);
  fixture.advanceClock("1m");
  expect(await drainSubjects()).toEqual(["cal Reminder: E17"]);
  fixture.advanceClock("3d");
  await executeCommand(fixture.ledger, "E17", { type: "advance" });
  expect(await drainSubjects()).toEqual(["fay Your approval went stale: E17"]);
});

test("a later stage is notified only when it becomes current", async () => {
  const { fixture, drainSubjects } = await createMailFixture();
  await fixture.proposeReview("R1", { operation: "refund" });
  expect(await drainSubjects()).toEqual(["fay Your turn: R1"]);
  await fixture.submitDecision("R1", "fay");
  expect(await drainSubjects()).toEqual(["cal Your turn: R1"]);
});

test("operators are notified of an unknown outcome, and participants of its settlement", async () => {
  const { fixture, drainSubjects } = await createMailFixture();
  await fixture.proposeReview("E17");
  await fixture.submitDecision("E17", "fay");
  await fixture.submitDecision("E17", "cal");
  const { lease } = await fixture.runCommand("E17", "pat", "claim", fixture.action);
  fixture.advanceClock("1h");
  await executeCommand(fixture.ledger, "E17", { type: "advance" });
  expect(await drainSubjects()).toEqual([]);
  fixture.advanceClock("3s");
  expect(await drainSubjects()).toEqual(["opal Outcome unknown: E17"]);

  const settlement = { operationId: lease?.operationId, status: "succeeded", evidence: "Seen." };
  await fixture.runCommand("E17", "opal", "settle", settlement);
  expect(await drainSubjects()).toEqual(
    ["cal", "fay", "pat"].map((recipient) => `${recipient} Finished (succeeded): E17`),
  );
});

test("participants are notified of an incomplete outcome, and operators are not", async () => {
  const { fixture, drainSubjects } = await createMailFixture();
  await fixture.proposeReview("E17");
  await fixture.submitDecision("E17", "fay");
  await fixture.submitDecision("E17", "cal");
  const { lease } = await fixture.runCommand("E17", "pat", "claim", fixture.action);
  await fixture.runCommand("E17", "pat", "report", {
    operationId: lease?.operationId,
    status: "incomplete",
  });
  expect(await drainSubjects()).toEqual(
    ["cal", "fay", "pat"].map((recipient) => `${recipient} Finished (incomplete): E17`),
  );
});

test("nobody is mailed about a review that they may no longer see", async () => {
  const { fixture, drainSubjects } = await createMailFixture();
  await fixture.proposeReview("open");
  await fixture.proposeReview("closed");
  await fixture.submitDecision("closed", "fay", "reject");
  await collectNotifications(fixture.ledger);
  await fixture.updateGrants("fay", {});
  expect(await drainSubjects()).toEqual(["cal Your turn: open", "pat Finished (rejected): closed"]);
});

test("a turn in a round made stale by a bad configuration is notified once that is reverted", async () => {
  const { fixture, drainSubjects } = await createMailFixture();
  await fixture.proposeReview("R1", { operation: "refund" });
  const validConfiguration = await readCurrentConfiguration(fixture.ledger);
  await applyConfiguration(fixture.ledger, "admin", { ...validConfiguration, operations: {} });
  expect(await drainSubjects()).toEqual([]);
  await applyConfiguration(fixture.ledger, "admin", validConfiguration);
  fixture.advanceClock("5m");
  expect(await drainSubjects()).toEqual(["fay Your turn: R1"]);
});

test("a title cannot inject headers, lines or markup", async () => {
  const { fixture, drainMails } = await createMailFixture();
  const title = "Café\r\nBcc: x@example.com\u2028<b>\u202e =?utf-8?b?SGk=?=";
  await fixture.proposeReview("R1", { operation: "refund", title });
  const [mail, secondMail] = await drainMails();
  expect(mail).toMatchObject({
    Subject: "Your turn: Café Bcc: x@example.com <b>⟦U+202E⟧ = ?utf-8?b?SGk= ?=",
    HTML: "",
    Bcc: [],
  });
  expect(mail.Text).toMatch(/^Title: Café Bcc: x@example.com <b>.*\r\nAction/);
  expect(secondMail).toBeUndefined();
});

test("a refused address is reported, and blocks no other recipient", async () => {
  const { fixture, drainSubjects } = await createMailFixture();
  await fixture.updateGrants("cal", { roles: ["copy"], email: "cal@refused.example" });
  const ids = ["a", "b", "c", "d", "e"];
  for (const id of ids) await fixture.proposeReview(id);
  expect(await drainSubjects()).toEqual(ids.map((id) => `fay Your turn: ${id}`));
  expect((await listCurrentChannels(fixture.ledger))[0]).toMatchObject({
    failure: expect.stringContaining("550"),
    paused_until: 0,
  });
  await fixture.updateGrants("cal", { roles: ["copy"] });
  fixture.advanceClock("1h");
  expect(await drainSubjects()).toEqual(ids.map((id) => `cal Your turn: ${id}`));
});

test("many simultaneous reviews produce one mail per recipient, for any number of recipients", async () => {
  const { fixture, drainMails } = await createMailFixture();
  for (let index = 0; index < 22; index += 1)
    await fixture.updateGrants(`p${index}`, { roles: ["copy"] });
  for (let index = 0; index < 25; index += 1) await fixture.proposeReview(`r${index}`);
  const messages = await drainMails();
  expect(messages.map(({ Subject }) => Subject)).toEqual(Array(24).fill("Your turn: 25 reviews"));
  expect(messages[0].Text).toContain("And 5 more.");
});

test("40 proposals, 0.2 s apart, give a reviewer five mails and one for the rest", async () => {
  const { fixture, drainSubjects } = await createMailFixture();
  await fixture.updateGrants("cal", {});
  for (let index = 0; index < 40; index += 1) {
    await fixture.proposeReview(`r${index}`);
    await fixture.deliverAll();
    fixture.advanceClock("200ms");
  }
  expect(await drainSubjects()).toHaveLength(5);
  fixture.advanceClock("23s");
  expect(await drainSubjects()).toEqual(["fay Your turn: 35 reviews"]);
});
