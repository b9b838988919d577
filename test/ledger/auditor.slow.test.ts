import { beforeAll, expect, test } from "vitest";
import type { Countersign } from "../../client/index.ts";
import type { Configuration } from "../../domain/config/configuration.ts";
import { applyConfiguration, provisionPrincipal } from "../../ledger/index.ts";
import { parseAccount } from "../../server/sign-in/oidc-claims.ts";
import { readOidcSettings } from "../../server/sign-in/oidc-settings.ts";
import { runCli } from "../support/cli.ts";
import { adminToken, setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { clients, clock, resources, createClient, configureAndPropose, buildConfiguration } =
  setUpLedger();

let auditor: Countersign;
let runAs: (token: string, ...args: string[]) => ReturnType<typeof runCli>;
let auditorToken: string;
beforeAll(async () => {
  const url = await resources.server.listen({ host: "127.0.0.1", port: 0 });
  runAs = (token, ...args) =>
    runCli(args, { env: { COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: token } });
  const { stdout } = await runAs(
    adminToken,
    "principal",
    "put",
    "omar",
    "--kind",
    "human",
    "--auditor",
  );
  expect(stdout).toContain("omar · human, auditor");
  auditorToken = (await clients.admin.admin.issueToken("omar")).token;
  auditor = createClient(auditorToken);
});

test("an auditor reads every review and record, but no result, and changes nothing", async () => {
  const review = await configureAndPropose({
    policy: { rule: "first", roles: ["facts"], override: { roles: ["legal"] } },
  });
  const {
    id,
    first: { digest },
  } = review;
  expect((await auditor.get(id)).you).toEqual({ seats: [], may: [] });
  const requests = [
    () => auditor.comment(id, { text: "Why?" }),
    () => auditor.decide(id, { digest, role: "facts", verdict: "approve" }),
    () => auditor.override(id, { digest, reason: "Now." }),
    () => auditor.revise(id, { digest, payload: 1 }),
    () => auditor.withdraw(id),
    () => auditor.erase(id),
    () => auditor.pause("*", { reason: "Audit." }),
    () => auditor.propose({ id: "own", operation: "publish", target: "t", payload: 1 }),
    () => auditor.putContext("schedule:own", 1),
    () => auditor.admin.putPrincipal("omar", { kind: "human", administrator: true }),
    () => auditor.admin.revokePrincipal("fay"),
    () => auditor.admin.applyConfiguration(buildConfiguration(), { dryRun: true }),
    () => auditor.admin.issueToken("fay"),
    () => auditor.admin.signInLink("fay"),
    () => auditor.admin.listTokens("fay"),
  ];
  for (const sendRequest of requests) await expectRefusal(sendRequest(), "forbidden");

  review.onNextSend(({ response }) => response.end('{"password":"new-credential"}'));
  await review.approve("fay");
  expect(JSON.stringify(await review.runWorkflow())).toContain("new-credential");
  const reads = await Promise.all([
    auditor.list(),
    auditor.get(id),
    auditor.timeline(id),
    auditor.record(id),
    auditor.events(),
  ]);
  for (const read of reads) expect(JSON.stringify(read)).toContain(digest);
  expect(JSON.stringify(reads)).not.toContain("new-credential");
});

test("only an auditor or an administrator reads the history, also through a relay", async () => {
  for (const { history, admin } of [clients.rita, clients.olga, clients.ci])
    for (const read of [
      () => history.listRoles(),
      () => history.listGrants(),
      () => history.listConfigurations(),
      () => admin.listPrincipals(),
      () => admin.getConfiguration(),
    ])
      await expectRefusal(read(), "forbidden", "an administrator or an auditor");
  const query = { onBehalfOf: "omar" };
  await expectRefusal(
    clients.ci.transport.request("GET", "/v1/history/roles", { query }),
    "forbidden",
  );
  expect((await clients.ci.list(query)).reviews).toEqual([]);
});

test("the history says who held a role at any time, and who gave and removed it", async () => {
  const { admin } = clients.admin;
  await admin.putPrincipal("ada", { kind: "human", name: "Ada", administrator: true });
  const ada = createClient((await admin.issueToken("ada")).token).admin;
  const dana = { kind: "human" as const, name: "Dana" };
  const changes = [
    () => admin.putPrincipal("dana", { ...dana, roles: ["owner"] }),
    () => admin.putPrincipal("dana", { ...dana, roles: ["owner", "oncall"] }),
    () => ada.revokePrincipal("dana"),
    () => ada.putPrincipal("eve", { kind: "human", roles: ["owner"] }),
    () => admin.putPrincipal("dana", { ...dana, roles: ["owner"] }),
  ];
  // At 09:00 on May 3, 5, 7, 9 and 11.
  for (const applyChange of changes) {
    clock.advance("2d");
    await applyChange();
  }
  const cases = [
    [{ at: "2030-05-02" }, []],
    [{ at: "2030-05-03T08:59:59.999Z" }, []],
    [{ at: "2030-05-03T11:00+02:00" }, ["dana"]],
    [{ at: "2030-05-07" }, ["dana"]],
    [{ at: "2030-05-07T09:00Z" }, []],
    [{ since: "2030-05-08", until: "2030-05-09" }, ["eve"]],
    [{}, ["dana", "dana", "eve"]],
  ] as const;
  for (const [period, expectedIds] of cases) {
    const { entries } = await auditor.history.listRoles({ role: "owner", ...period });
    expect
      .soft(
        entries.map(({ principal }) => principal),
        JSON.stringify(period),
      )
      .toEqual(expectedIds);
  }

  const [roles, grants] = await Promise.all([
    runAs(auditorToken, "history", "roles", "owner", "--at", "2030-05-06"),
    runAs(auditorToken, "history", "grants", "dana", "--at", "2030-05-06"),
  ]);
  expect(roles.stdout.replace(/ +/g, " ")).toBe(
    "owner · Dana (dana)\n from 2030-05-03T09:00:00Z, by admin\n until 2030-05-07T09:00:00Z, by Ada (ada)\n",
  );
  expect(grants.stdout).toMatch(
    /^dana · version 2\n.*added +the role oncall\n +kept +a person\n +the role owner/s,
  );
  await expectRefusal(auditor.history.listGrants({ principal: "nobody" }), "not-found");
  await expectRefusal(auditor.history.listRoles({ at: "May" }), "invalid", "/at: must be a date");
  await expectRefusal(
    auditor.history.listRoles({ at: "2030-05-06", since: "2030-05-01" }),
    "invalid",
  );
});

test("the history has each configuration as it stood, and none of its secrets", async () => {
  // As an earlier release could have stored it.
  const applyVersion = (secret: string, roles: string[]) => {
    const configuration = buildConfiguration({ policy: { rule: "first", roles } });
    const url = `https://hooks.example/${secret}?k=${secret}`;
    const headers = { type: secret, "x-tenant": secret };
    return applyConfiguration(
      resources.ledger,
      "admin",
      {
        ...configuration,
        destinations: {
          site: { ...configuration.destinations.site, url, headers, lookup: { url } },
          module: { type: "module", path: "/send.js", options: { path: [secret], pin: 987654 } },
        },
        sources: { "other:*": { type: "postgres", url: `postgres://u:${secret}@db/${secret}` } },
        notifications: {
          remindAfter: "24h",
          channels: { hook: { type: "webhook", url, headers } },
        },
      } as unknown as Configuration,
      { dropEvents: true },
    );
  };
  clock.advance("1d");
  const at = clock.getTimeAfter("1h");
  const { version } = await applyVersion("hunter", ["facts"]);
  for (let count = 0; count < 11; count += 1) {
    clock.advance("1d");
    await applyVersion(`hunter${count}`, ["legal"]);
  }

  const first = await auditor.history.listConfigurations({ since: at });
  const second = await auditor.history.listConfigurations({ since: at, after: first.next! });
  expect([first.entries.length, second.next]).toEqual([10, null]);
  expect(second.entries.map((entry) => entry.version)).toEqual([version + 1, version]);
  expect(second.entries[0]!.differences).toEqual(
    expect.arrayContaining([
      { pointer: "/policies/listing/roles/0", before: "facts", after: "legal" },
      { pointer: "/destinations/site/headers/x-tenant", before: "[hidden]", after: "[hidden]" },
    ]),
  );
  expect((await auditor.history.listConfigurations({ at })).entries).toMatchObject([
    {
      version,
      start: { principal: "admin" },
      configuration: {
        policies: { listing: { roles: ["facts"] } },
        destinations: { site: { type: "http", url: "https://hooks.example/[hidden]" } },
      },
    },
  ]);
  const { stdout } = await runAs(auditorToken, "history", "configuration", "--at", at);
  expect(stdout).toContain("https://hooks.example/[hidden]");
  const current = await auditor.admin.getConfiguration();
  expect(JSON.stringify([first, second, current, stdout])).not.toMatch(/hunter|987654/);
  expect(JSON.stringify(await clients.admin.admin.getConfiguration())).toContain("hunter10");
});

test("a provider's group gives and removes the grant, unless an administrator gave it", async () => {
  const settings = readOidcSettings({
    publicUrl: "https://countersign.example",
    environment: {
      COUNTERSIGN_OIDC_ISSUER: "https://issuer.example",
      COUNTERSIGN_OIDC_CLIENT_ID: "client",
      COUNTERSIGN_OIDC_AUDITOR_GROUPS: '["cn=audit,dc=example"]',
    },
  })!;
  const signIn = async (...groups: string[]) => {
    const idToken = { iss: settings.ISSUER, sub: "1", name: "Ida", groups };
    return provisionPrincipal(resources.ledger, parseAccount(settings, idToken as never, {}));
  };
  await expect(signIn("staff")).rejects.toMatchObject({ code: "no-access" });
  const { id, auditor: isAuditor, version } = await signIn("cn=audit,dc=example");
  expect(isAuditor).toBe(true);
  expect((await signIn("cn=audit,dc=example")).version).toBe(version);
  expect((await signIn("staff")).auditor).toBeUndefined();
  await clients.admin.admin.putPrincipal(id, { kind: "human", name: "Ida", auditor: true });
  await signIn("cn=audit,dc=example");
  expect((await signIn("staff")).auditor).toBe(true);
});
