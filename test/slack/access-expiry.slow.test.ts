import { expect, test } from "vitest";
import { connectAccount } from "../../ledger/index.ts";
import { getVisibleText, listButtons } from "../support/slack.ts";
import { createSlackFixture, waitUntil } from "./support.ts";

test("after a person's access expires, their buttons are refused and they get only links", async () => {
  const fixture = await createSlackFixture();
  await connectAccount(fixture.ledger, "admin", "fay", {
    issuer: "https://id.test/",
    subject: "1",
  });
  await fixture.proposeReview("E17");
  await fixture.deliverAll();
  await fixture.startListener();
  fixture.advanceClock("30d");
  await fixture.pressButton("UFAY", "approve");
  expect(await waitUntil(() => getVisibleText(fixture.slack.ephemerals[0]!))).toContain(
    "fay must sign in",
  );
  expect(await fixture.listDecisions()).toEqual([]);

  await fixture.proposeReview("E18", { payload: "a later payload" });
  await fixture.deliverAll();
  expect(getVisibleText(fixture.getMessage("UCAL"))).toContain("a later payload");
  const message = fixture.getMessage("UFAY");
  expect(getVisibleText(message)).toMatch(/E18.*Sign in/);
  expect(JSON.stringify(message)).not.toContain("a later payload");
  expect(listButtons(message)).toEqual([]);
});
