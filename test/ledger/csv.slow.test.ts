import { beforeAll, expect, test } from "vitest";
import { Countersign } from "../../client/index.ts";
import { runCli } from "../support/cli.ts";
import { parseCsv, readCsvRows, readCsvText } from "../support/csv.ts";
import { adminToken, setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { clients, clock, resources, configure, configureAndPropose, proposeReview, updateGrants } =
  setUpLedger();

let url: string;
let admin: Countersign;
beforeAll(async () => {
  url = await resources.server.listen({ host: "127.0.0.1", port: 0 });
  admin = new Countersign({ url, token: adminToken });
});

const connectAs = async (id: string) =>
  new Countersign({ url, token: (await admin.admin.issueToken(id)).token });
const runAsAdmin = (...args: string[]) =>
  runCli(args, { env: { COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: adminToken } });
const firstPolicy = { rule: "first", roles: ["facts"] };

test("one request lists a month's changes, who approved each, and the exceptions", async () => {
  await updateGrants("fay", { name: "Fay Ångström" });
  await configure({
    policy: { ...firstPolicy, proposerMayApprove: true, override: { roles: ["legal"] } },
    operation: { policy: [{ target: "X*", use: "listing" }, { use: "listing" }] },
  });
  const labels = { env: "production" };
  const ordinary = await proposeReview({ title: "Deploy", labels });
  clock.advance("1h");
  await ordinary.approve("fay");
  await ordinary.runWorkflow();
  const selfApproved = await proposeReview({ labels }, "pat");
  await selfApproved.approve("pat");
  const overridden = await proposeReview({ labels });
  clock.advance("30d");
  await clients.lee.override(overridden.id, { digest: overridden.first.digest, reason: "Outage." });
  await overridden.runWorkflow();
  await overridden.approve("fred");
  clock.advance("1d");
  await (await proposeReview({ labels })).approve("fay");

  const filter = { label: "env=production", since: "2030-05-01", until: "2030-05-31" };
  const text = await readCsvText(admin, filter);
  expect(text).toMatch(/^\uFEFFReview,([^\r\n]+\r\n){4}$/);
  expect(parseCsv(text)).toMatchObject([
    {
      Review: overridden.id,
      "Decided by": "lee overrode as legal at 2030-05-31 10:00:00",
      "Decisions that no longer count": "",
      "Follow-ups to an override": "fred approved as facts at 2030-05-31 10:00:00",
      Flags: "overridden",
    },
    { Review: selfApproved.id, "Proposed by": "pat", Flags: "self-approved", Outcome: "not run" },
    {
      Review: ordinary.id,
      Title: "Deploy",
      Operation: "publish",
      Target: ordinary.id,
      Labels: "env=production",
      "Proposed by": "bot",
      "Proposed at (UTC)": "2030-05-01 09:00:00",
      Status: "approved",
      "Decided by": "Fay Ångström (fay) approved as facts at 2030-05-01 10:00:00",
      "Decided at (UTC)": "2030-05-01 10:00:00",
      Policy: "listing",
      Route: "Route 2: the default",
      Flags: "",
      Outcome: "succeeded",
      "Started at (UTC)": "2030-05-01 10:00:00",
      Link: `${url}/reviews/${ordinary.id}`,
    },
  ]);

  const args = ["list", "--label", filter.label, "--since", filter.since, "--until", filter.until];
  const [csv, table] = await Promise.all([
    runAsAdmin(...args, "--csv"),
    runAsAdmin(...args, "--flag", "self-approved,overridden"),
  ]);
  expect(csv).toEqual({ code: 0, stdout: text, stderr: "" });
  expect(table.stdout.trim().split("\n").slice(1)).toEqual([
    expect.stringMatching(/ 2030-05-01T10:00Z +2030-05-31T10:00Z +lee +overridden /),
    expect.stringMatching(/ 2030-05-01T10:00Z +2030-05-01T10:00Z +pat +self-approved /),
  ]);
});

test("a decision is found and exported, however many came after it", async () => {
  const review = await configureAndPropose();
  await review.approve("bo");
  const since = clock.getTimeAfter("1ms").slice(0, 10);
  clock.advance("2d");
  for (let count = 0; count < 22; count += 1) {
    await clients.bot.revise(review.id, { digest: (await review.read()).digest, payload: count });
    await review.approve("fred");
  }
  const [row, ...others] = await readCsvRows(admin, { decidedBy: "bo", since, until: since });
  expect(others).toEqual([]);
  expect(row!["Decided by"]).toMatch(/^fred approved as facts at [\d :-]+$/);
  const formerDecisions = row!["Decisions that no longer count"]!.split("; ");
  expect(formerDecisions).toHaveLength(22);
  expect(formerDecisions[0]).toBe(`bo approved round 1 at ${since} 10:00:00`);
});

test("an address finds the same reviews and history as the principal's ID", async () => {
  await updateGrants("pat", { email: "pat@example.com" });
  const review = await configureAndPropose({ proposer: "pat" });
  await updateGrants("cleo", { email: "cleo@example.com" });
  await review.approve("cleo");
  const filter = { proposer: "Pat@example.com", decidedBy: "cleo@example.com" };
  expect(await readCsvRows(admin, filter)).toMatchObject([{ Review: review.id }]);
  const { entries } = await admin.history.listGrants({ principal: "cleo@example.com" });
  expect(entries.at(-1)).toMatchObject({ principal: "cleo", grants: { roles: ["copy"] } });
});

test("users' text stays text in a spreadsheet", async () => {
  await configure();
  const prefixed = [
    ...["=1+1", "+1", "-2+3", "@SUM(A1)", " =1+1", "\u00a0=1+1", "＝1+1", "'quoted"],
    ...["12345678901234567890", "123456789012", "007", "1E5", "1.10", "1-2", "3/4", "12:30"],
    ...["2030-05-17", "2030-05-17T14:00", "SEPT2", "5 May", "5 pm", "5%", "$5", "(5)", "TRUE"],
    ...["#N/A", "#DIV/0!", "２０"],
  ];
  const unchanged = [
    'a, "b"',
    "one\ntwo",
    "one\r\ntwo",
    "a;b",
    "42",
    "E5x",
    "v1.10",
    "May",
    "田中 🙂",
  ];
  const cases = [
    ...prefixed.map((title) => [title, `'${title}`]),
    ...unchanged.map((title) => [title, title]),
    ["a;=1+1", "a;'=1+1"],
    ["a\u001b[2Jb\rc\u202Ed", "a⟦U+001B⟧[2Jb⟦U+000D⟧c⟦U+202E⟧d"],
  ];
  for (const [index, [title]] of cases.entries()) {
    const id = `0${index}`;
    const labels = { kind: "text" };
    await clients.bot.propose({ id, operation: "publish", target: id, payload: 1, title, labels });
  }
  const rows = (await readCsvRows(admin, { label: "kind=text" })).reverse();
  expect(rows.map(({ Title }) => Title)).toEqual(cases.map(([, expected]) => expected));
  expect(rows[7]).toMatchObject({ Review: "'07", Target: "'07" });
});

test("a reader gets only what they may read", async () => {
  const review = await configureAndPropose({ policy: { rule: "first", roles: ["legal"] } });
  const since = clock.getTimeAfter("1ms").slice(0, 10);
  const filter = { search: review.id, since };
  expect(await readCsvRows(await connectAs("lee"), filter)).toMatchObject([{ Review: review.id }]);
  expect(await readCsvRows(await connectAs("sam"))).toEqual([]);
  await review.decide("lee", "approve");
  await configure();
  const { digest } = await review.runWorkflow();
  await clients.bot.revise(review.id, { digest, title: "Confidential" });
  await review.approve("cleo");
  expect(await readCsvText(admin, filter)).toMatch(/Confidential.*cleo/);
  const text = await readCsvText(await connectAs("lee"), filter);
  expect(text).toContain("lee approved");
  expect(text).not.toMatch(/Confidential|cleo/);

  await expectRefusal(readCsvText(new Countersign({ url, token: "wrong" })), "unauthenticated");
  await expectRefusal(readCsvText(admin, { flag: "odd" } as never), "invalid", "/flag");
});

test("an export spans pages, and one that fails midway never looks complete", async () => {
  await configure();
  const labels = { kind: "bulk" };
  const ids = Array.from({ length: 105 }, (_, index) => `bulk-${index}`);
  for (const id of ids)
    await clients.bot.propose({ id, operation: "publish", target: id, payload: 1, labels });
  const filter = { label: "kind=bulk" };
  expect((await readCsvRows(admin, filter)).map(({ Review }) => Review)).toEqual(ids.toReversed());
  expect(await readCsvRows(admin, { ...filter, limit: 102 })).toHaveLength(102);

  // The second page cannot decode this review.
  const { db } = resources.ledger;
  await db.updateTable("reviews").set({ snapshot: "{" }).where("id", "=", "bulk-0").execute();
  await expectRefusal(readCsvText(admin, filter), "unreachable");
  const { code, stdout } = await runAsAdmin("list", "--label", filter.label, "--csv");
  expect(code).not.toBe(0);
  expect(stdout).toMatch(/bulk-5\r\n\r\nINCOMPLETE EXPORT[^\r]*\r\n$/);
  const { next } = await admin.list({ ...filter, limit: 50 });
  await expectRefusal(readCsvText(admin, { ...filter, after: next! }), "internal");
});
