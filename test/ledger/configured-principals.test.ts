import { expect, test } from "vitest";
import { parseConfiguration } from "../../cli/configuration-file.ts";
import { setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { buildConfiguration, clients, createClient, createDraft } = setUpLedger();

const applyPrincipals = (principals, dryRun = false) =>
  clients.admin.admin.applyConfiguration({ ...buildConfiguration(), principals }, { dryRun });
const getPrincipal = (id) => clients.admin.admin.getPrincipal(id);
const logIn = async (id) => createClient((await clients.admin.admin.issueToken(id)).token);
const human = (grants) => ({ kind: "human", ...grants });

test("a configured principal decides; removing its entry revokes it and voids its approval", async () => {
  await applyPrincipals({ dana: human({ roles: ["facts"], manager: "fay" }) });
  expect(await getPrincipal("dana")).toMatchObject({ roles: ["facts"], manager: "fay" });
  const dana = await logIn("dana");
  const review = createDraft();
  const { digest } = await review.propose({ contexts: [] });
  await dana.decide(review.id, { digest, role: "facts", verdict: "approve" });
  expect(await review.listCountedPrincipals()).toEqual(["dana"]);

  expect(await applyPrincipals({}, true)).toMatchObject({
    revokes: ["dana"],
    warnings: ["This revokes the grants, tokens and keys of dana."],
  });
  await dana.me();
  await applyPrincipals({});
  await expectRefusal(dana.me(), "unauthenticated");
  expect(await review.listCountedPrincipals()).toEqual([]);
  expect((await getPrincipal("fay")).roles).toEqual(["facts"]);
});

test("applying another change does not undo a revocation, and warns of it", async () => {
  const eve = human({ roles: ["facts"] });
  await applyPrincipals({ eve });
  await clients.admin.admin.revokePrincipal("eve");
  const { warnings } = await applyPrincipals({ eve, gil: human({ manager: "nobody" }) });
  expect((await getPrincipal("eve")).roles).toEqual([]);
  expect(warnings).toEqual([
    expect.stringContaining("The grants of eve were changed outside the configuration"),
    "The manager of gil, nobody, is not a principal.",
  ]);
});

test("changing the entry of a revoked principal warns that it restores the grants", async () => {
  await applyPrincipals({ uma: human({ roles: ["facts"] }) });
  const renamed = { uma: human({ roles: ["facts"], name: "Uma" }) };
  expect((await applyPrincipals(renamed, true)).warnings).toEqual([]);
  await clients.admin.admin.revokePrincipal("uma");
  expect((await applyPrincipals(renamed, true)).warnings).toEqual([
    "This replaces the grants of uma, which were set or revoked outside the configuration.",
  ]);
});

test("two principals can swap their aliases and addresses", async () => {
  const [first, second] = ["one", "two"].map((name) =>
    human({ aliases: [name], email: `${name}@example.com` }),
  );
  await applyPrincipals({ hal: first, ida: second });
  await applyPrincipals({ hal: second, ida: first });
  expect(await getPrincipal("hal")).toMatchObject(second);
  expect(await getPrincipal("ida")).toMatchObject(first);
});

test("a conflict with an existing principal applies nothing", async () => {
  const before = await clients.admin.admin.getConfiguration();
  const principals = { jo: human({ name: "Jo" }), kim: human({ aliases: ["fay"] }) };
  await expectRefusal(applyPrincipals(principals), "conflict", "fay");
  await expectRefusal(getPrincipal("jo"), "not-found");
  expect(await clients.admin.admin.getConfiguration()).toEqual(before);
});

test.each([
  ["admin: { kind: human }", "is the first administrator"],
  ["bo: { kind: human, administrator: true, roles: [a] }", "must be empty when administrator"],
  ["bo: { kind: human, email: bo@example.com, manager: Bo@example.com }", "other than bo"],
  ["bo: { kind: human, aliases: [al] }", "is the ID or an alias of al"],
  ["bo: { kind: human, email: AL@example.com }", "al@example.com with al"],
])("%s is refused with its line", (entry, cause) => {
  const text = `principals:\n  al: { kind: human, email: al@example.com }\n  ${entry}\npolicies: {}\ndestinations: {}\noperations: {}\n`;
  expect(() => parseConfiguration(text, { file: "c.yaml", environment: {} })).toThrow(
    new RegExp(`c\\.yaml:3.*${cause}`),
  );
});
