import { readFile } from "node:fs/promises";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { parseCsv } from "../support/csv.ts";
import { getButton, getCard, type InboxFixture, startInboxFixture } from "./fixture.ts";
import { assertAccessible } from "./review-fixture.ts";

let fixture: InboxFixture;

beforeAll(async () => {
  fixture = await startInboxFixture();
  const { stack } = fixture;
  const { admin } = stack.admin;
  const configuration = await admin.getConfiguration();
  Object.assign(configuration.policies.single!, {
    proposerMayApprove: true,
    override: { roles: ["oncall"] },
  });
  const omar = { kind: "human" as const, name: "Omar Haddad", auditor: true };
  await admin.applyConfiguration({ ...configuration, principals: { omar } });
  const dana = await stack.createPrincipal("dana", {
    kind: "human",
    name: "Dana Wu",
    roles: ["facts", "oncall"],
    proposes: ["*"],
  });
  await fixture.proposeRefund("ordinary");
  await fixture.approveAs("fay", "ordinary");
  const own = await dana.propose({ id: "own", operation: "refund", target: "007", payload: 1 });
  await dana.decide("own", { digest: own.digest, role: "facts", verdict: "approve" });
  const { digest } = await fixture.proposeRefund("urgent");
  await dana.override("urgent", { digest, reason: "The customer is waiting." });
  for (const id of ["ordinary", "own", "urgent"]) await stack.admin.wait(id);
  await admin.putPrincipal("dana", { kind: "human", name: "Dana Wu", proposes: ["*"] });
});
afterEach(async () => expect(await fixture.closePages()).toEqual([]));
afterAll(() => fixture.close());

test("one address lists the exceptions with their deciders, and downloads them", async () => {
  const page = await fixture.openPage(
    "omar",
    "/all?since=2020-01-01&flag=self-approved,overridden",
  );
  const rows = page.locator("[data-row]");
  await expect
    .poll(() => rows.allInnerTexts())
    .toEqual([
      expect.stringContaining("Dana Wu overrode it on "),
      expect.stringMatching(/Self-approved.*Dana Wu approved it on /s),
    ]);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    getButton(page, "Download CSV").click(),
  ]);
  expect(download.suggestedFilename()).toBe("reviews.csv");
  expect(parseCsv(await readFile(await download.path()))).toMatchObject([
    { Review: "urgent", Flags: "overridden" },
    { Review: "own", Target: "'007", Flags: "self-approved" },
  ]);
  await getButton(page, "Flag: Overridden").click();
  await expect.poll(() => rows.allInnerTexts()).toEqual([expect.stringContaining("Self-approved")]);

  await page.route("**/v1/reviews.csv*", (route) => route.abort());
  await getButton(page, "Download CSV").click();
  await page.getByText("The download failed, and no file was saved.").waitFor();
});

test("a review leads to who held its role then, and to the rules in force", async () => {
  const page = await fixture.openPage("omar", "/reviews/own");
  await page.getByRole("link", { name: "Roles at the time" }).click();
  await page.reload();
  expect(await getCard(page, "The role facts").innerText()).toMatch(
    /Dana Wu \(dana\)\s+Given on .* by admin\.\s+Removed on .* by admin\.\s+Fay \(fay\).*Still in force/s,
  );
  await assertAccessible(page);
  await page.getByRole("link", { name: "Configuration" }).click();
  const text = await getCard(page, "Version 2").innerText();
  expect(text).toContain("In an emergency, oncall may override.");
  expect(text).toContain("proposers may approve their own proposals: not set → yes");
  await assertAccessible(page);

  await page.goto("/history/grants?principal=dana");
  expect(await getCard(page, "Dana Wu (dana)").innerText()).toContain(
    "Lost: the role facts; the role oncall",
  );
  await page.goto("/history/roles?role=facts&at=2020-01-01");
  await page.getByText("Nobody held this role then").waitFor();

  const reviewerPage = await fixture.openPage("fay", "/history/roles");
  await reviewerPage.getByText("The history is for auditors").waitFor();
  expect(await reviewerPage.getByRole("link", { name: "History" }).count()).toBe(0);
});
