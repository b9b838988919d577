import { beforeAll, expect, test } from "vitest";
import { runCli } from "../support/cli.ts";
import { adminToken, setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { clients, configure, resources } = setUpLedger();

let url: string;
beforeAll(async () => {
  url = await resources.server.listen({ host: "127.0.0.1", port: 0 });
  await configure();
});

function runCommand(command: string) {
  return runCli(command.split(" "), {
    env: { COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: adminToken },
  });
}

const colin = { name: "Colin", email: "colin@example.com", roles: ["copy"], reads: ["publish"] };
const resetColin = () => clients.admin.admin.putPrincipal("colin", { kind: "human", ...colin });
const getColin = () => clients.admin.admin.getPrincipal("colin");

test("put lists what it would remove, and removes it only with --yes", async () => {
  const before = await resetColin();
  const command = "principal put colin --kind human --role facts --reads publish";
  const { code, stderr } = await runCommand(command);
  expect(code).not.toBe(0);
  expect(stderr).toContain("name Colin; email colin@example.com; roles copy.");
  expect(await getColin()).toEqual(before);

  expect((await runCommand(`${command} --yes`)).code).toBe(0);
  expect(await getColin()).toMatchObject({ roles: ["facts"], reads: ["publish"] });
  expect(await getColin()).not.toHaveProperty("name");
});

test("put --add keeps everything else, and does not restart a role that is held", async () => {
  const { heldSince } = await resetColin();
  const result = await runCommand("principal put colin --add --role facts --role copy");
  expect(result).toMatchObject({ code: 0, stderr: "" });
  expect(await getColin()).toMatchObject({ ...colin, roles: ["copy", "facts"], heldSince });
});

test("put needs --kind only for a new principal", async () => {
  const { code, stderr } = await runCommand("principal put colni --add --role facts");
  expect(code).not.toBe(0);
  expect(stderr).toMatch(/no principal colni.*--kind/);
});

test("put warns of a role or an operation that the configuration lacks", async () => {
  const { code, stdout, stderr } = await runCommand(
    "principal put fin --kind human --role fiance --role facts --proposes refnd --reads pub* --json",
  );
  expect(code).toBe(0);
  expect(JSON.parse(stdout).roles).toEqual(["fiance", "facts"]);
  expect(stderr.trim().split("\n")).toEqual([
    expect.stringMatching(/--role fiance .* facts, copy\.$/),
    expect.stringMatching(/--proposes refnd .* publish\.$/),
  ]);
});

test("grants that were read before a revocation do not undo it", async () => {
  const { version } = await resetColin();
  await clients.admin.admin.revokePrincipal("colin");
  const putColin = (expectedVersion: number) =>
    clients.admin.admin.putPrincipal(
      "colin",
      { kind: "human", ...colin },
      { version: expectedVersion },
    );
  await expectRefusal(putColin(version), "conflict", "has changed");
  expect((await getColin()).roles).toEqual([]);
  // A repeated request succeeds.
  expect(await putColin(version + 1)).toEqual(await putColin(version + 1));
});

test("link refuses a revoked principal", async () => {
  await clients.admin.admin.revokePrincipal("lee");
  const { code, stdout, stderr } = await runCommand("link lee");
  expect([code === 0, stdout]).toEqual([false, ""]);
  expect(stderr).toContain("lee is revoked");
});
