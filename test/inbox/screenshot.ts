// Captures the README's screenshot: `npm run build && node test/inbox/screenshot.ts`.
import { getCard, listing, schedule, startInboxFixture } from "./fixture.ts";

const fixture = await startInboxFixture();
try {
  await fixture.proposeListing("E17", {
    description: "Drafted from the autumn programme, for the events page.",
  });
  await fixture.approveAs("fay", "E17");
  await fixture.agent.putContext("schedule:E17", { ...schedule, start: "15:00" });
  await fixture.agent.wait("E17", { until: ({ round }) => round === 2 });
  await fixture.revisePayload("E17", { ...listing, body: listing.body.replace("14:00", "15:00") });
  await fixture.approveAs("cal", "E17");

  const page = await fixture.openPage("fay", "/reviews/E17", {
    viewport: { width: 1280, height: 850 },
    deviceScaleFactor: 1.5,
  });
  await getCard(page, "What changed since you last looked").locator("ins").first().waitFor();
  await getCard(page, "Timeline").getByText("proposed this").waitFor();
  await page.screenshot({ path: "docs/images/inbox.png" });
} finally {
  await fixture.close();
}
