import { expect, onTestFinished, test } from "vitest";
import { readCsvRows } from "../support/csv.ts";
import { restoreLedger } from "./restore.ts";
import { describeEachRelease } from "./suite.ts";

describeEachRelease(({ fixture, reviewIds, createDatabase, openLedgerCopy }) => {
  test("answers who decided each old review, and who held a role then", async () => {
    const { admin } = (await openLedgerCopy()).service;
    const rows = await readCsvRows(admin, { since: "2030-05-01", until: "2030-05-01" });
    expect(rows.map(({ Review }) => Review).sort()).toEqual(reviewIds.toSorted());
    for (const row of rows) {
      const { counted } = fixture.reviews[row.Review!]!.review.explanation;
      for (const { principal, verdict } of counted)
        if (verdict !== "ask") expect(row["Decided by"], row.Review).toContain(principal);
    }
    const findRow = (id: string) => rows.find(({ Review }) => Review === id);
    const Route = fixture.version === "0.1.0" ? "not recorded" : "";
    expect(findRow("succeeded")).toMatchObject({ Route, Outcome: "succeeded" });
    expect(findRow("erased")).toMatchObject({ Title: "(erased)", Target: "(erased)" });
    expect(findRow("superseded")).toMatchObject({
      "Decisions that no longer count":
        "facts-reviewer approved round 1 at 2030-05-01 12:05:00 (outcome: succeeded)",
    });
    // Its only decision was recorded as not counted.
    expect(await readCsvRows(admin, { decidedBy: "checker" })).toEqual([]);
    expect(await readCsvRows(admin, { decidedBy: "former-reviewer" })).toMatchObject([
      {
        "Decisions that no longer count": "former-reviewer approved round 1 at 2030-05-01 12:05:00",
      },
    ]);

    const { entries } = await admin.history.listRoles({ role: "facts", at: "2030-05-01T10:00Z" });
    const start = { at: "2030-05-01T09:00:00.000Z", principal: "admin" };
    const end = { at: "2030-05-01T12:05:00.000Z", principal: "admin" };
    expect(entries).toEqual([
      { role: "facts", principal: "facts-reviewer", start },
      { role: "facts", principal: "former-reviewer", start, end },
    ]);
    const configurations = await admin.history.listConfigurations({ at: "2030-05-01T10:00Z" });
    expect(configurations.entries).toMatchObject([{ version: 1, start, end }]);
  });

  // Later releases store the flags with each attempt.
  if (fixture.version !== "0.1.0") return;
  test("flags an old review by the earlier round that ran", async () => {
    const decisionPattern =
      /('review\/superseded',.*"type":"decided","principal":)"facts-reviewer"/;
    const ledgerSql = fixture.ledgerSql.replace(decisionPattern, '$1"proposer","via":"relay"');
    const databases = { create: createDatabase };
    const { service, stop } = await restoreLedger(databases, { ...fixture, ledgerSql });
    onTestFinished(stop);
    expect(await readCsvRows(service.admin, { flag: "self-approved" })).toMatchObject([
      { Review: "superseded", Flags: "self-approved; relayed; settled", Outcome: "succeeded" },
    ]);
  });
});
