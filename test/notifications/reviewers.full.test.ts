import { afterAll, beforeAll, expect, test } from "vitest";
import { Configuration } from "../../domain/config/configuration.ts";
import {
  applyConfiguration,
  executeCommand,
  getPrincipal,
  putDelegation,
  readCurrentConfiguration,
  writeContext,
} from "../../ledger/index.ts";
import { type Mailpit, startMailpit } from "../support/mailpit.ts";
import { createNotificationFixture } from "./support.ts";

let mailpit: Mailpit;
beforeAll(async () => {
  mailpit = await startMailpit();
});
afterAll(() => mailpit.stop());

/** Proposes the review E17 to `owners`. cal holds the delegate role, and fay the override role. */
async function proposeToOwners(owners) {
  const { host, port } = mailpit;
  const mail = { type: "smtp", host, port, tls: "none", from: "approvals@example.com" };
  const fixture = await createNotificationFixture({ mail });
  const { ledger } = fixture;
  const change = {
    rule: "first",
    roles: ["owner"],
    assignees: { owner: "facts.service.owners" },
    delegateRoles: ["copy"],
    override: { roles: ["facts"] },
  };
  const configuration = Configuration.parse({
    ...(await readCurrentConfiguration(ledger)),
    policies: { change },
    operations: { publish: { policy: "change", destination: "agent", requires: ["service:web"] } },
  });
  await applyConfiguration(ledger, "admin", configuration);
  const admin = await getPrincipal(ledger, "admin");
  await writeContext(ledger, admin, "service:web", { facts: { owners } });
  const { digest } = (await fixture.proposeReview("E17")).state.round;
  return {
    ...fixture,
    digest,
    delegate: (terms) =>
      putDelegation(ledger, admin, "away", {
        delegator: "rita",
        delegate: "cal",
        until: "2031-01-01T00:00:00Z",
        ...terms,
      }),
    /** Delivers the due mails, and returns the recipient and subject of each. */
    async drainSubjects() {
      await fixture.deliverAll();
      const messages = await mailpit.messages();
      await fetch(`${mailpit.url}/api/v1/messages`, { method: "DELETE" });
      return messages.map(({ To, Subject }) => `${To[0].Address.split("@")[0]} ${Subject}`).sort();
    },
  };
}

test.each([{}, { review: "E17" }])(
  "an assignee is told, and then a delegate for %o",
  async (terms) => {
    const { delegate, drainSubjects, reviseReview } = await proposeToOwners("Rita@example.com");
    expect(await drainSubjects()).toEqual(["rita Your turn: E17"]);
    await delegate(terms);
    expect(await drainSubjects()).toEqual(["cal Your turn: E17"]);
    await reviseReview("E17");
    expect(await drainSubjects()).toEqual(["cal Your turn: E17", "rita Your turn: E17"]);
  },
);

test("a delegate is not told before the delegation starts", async () => {
  const { advanceClock, delegate, drainSubjects } = await proposeToOwners("rita");
  await delegate({ from: "2030-05-17T10:00:00Z" });
  expect(await drainSubjects()).toEqual(["rita Your turn: E17"]);
  advanceClock("1h");
  expect(await drainSubjects()).toEqual(["cal Your turn: E17"]);
});

test("operators hear that nobody can approve, and an assignee who is created later is told", async () => {
  const { drainSubjects, ledger, updateGrants } = await proposeToOwners("nia");
  await executeCommand(ledger, "E17", { type: "advance" });
  expect(await drainSubjects()).toEqual(["opal Nobody can approve: E17"]);
  await updateGrants("nia", {});
  await executeCommand(ledger, "E17", { type: "advance" });
  expect(await drainSubjects()).toEqual(["nia Your turn: E17"]);
});

test("the skipped are told of an override, and the overrider of an objection", async () => {
  const { digest, drainSubjects, runCommand } = await proposeToOwners("rita");
  await drainSubjects();
  await runCommand("E17", "fay", "override", { digest, reason: "The site is down." });
  await runCommand("E17", "pat", "claim", {
    operation: "publish",
    target: "E17",
    payload: "the payload",
  });
  expect(await drainSubjects()).toEqual([
    "opal Emergency override: E17",
    "rita Emergency override: E17",
  ]);
  await runCommand("E17", "rita", "decide", { digest, role: "owner", verdict: "reject" });
  expect(await drainSubjects()).toEqual(
    ["fay", "opal", "pat"].map((id) => `${id} A reviewer objects to an override: E17`),
  );
});
