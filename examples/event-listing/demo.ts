import assert from "node:assert/strict";
import { formatReason } from "countersign";
import { runIsolated } from "../support/dev-process.ts";
import { printField, printRefusal, printReview, printStep } from "../support/output.ts";
import { bookbinding, proposeListing } from "./events.ts";
import { type Example, runWithExample } from "./launcher.ts";
import type { Listing } from "./page.ts";

console.log("Starting Temporal, Countersign and a listing site…");
await runIsolated((dataDirectory, flags) => runWithExample(dataDirectory, flags, runDemo));
// After an interrupt, `runDemo` may still be waiting for the stopped server.
process.exit();

async function runDemo({ clients, siteUrl }: Example): Promise<void> {
  const { bot, calendar, fay, cal } = clients;
  const { id, schedule, listing } = bookbinding;
  const fetchListings = async (): Promise<Listing[]> => (await fetch(`${siteUrl}/listings`)).json();

  printStep("1. An assistant proposes a listing, P1. It depends on the schedule, C1.");
  const firstRound = await proposeListing(clients, bookbinding);
  printField("C1", `${schedule.room}, ${schedule.start}, ${schedule.capacity} places`);
  printField("P1", listing.text);
  printReview(firstRound);

  printStep("2. Fay checks the facts, and approves. Cal is still reading.");
  printReview(
    await fay.decide(id, { digest: firstRound.digest, role: "facts", verdict: "approve" }),
  );

  printStep("3. The calendar moves the start to 15:00: C2.");
  await calendar.putContext(`schedule:${id}`, { ...schedule, start: "15:00" });
  const reopened = await bot.wait(id, { until: ({ round }) => round === 2 });
  for (const { principal, why } of reopened.explanation.notCounted)
    printField(principal, `No longer counts. ${why}`);
  printReview(reopened);

  printStep("4. Cal approves the version he was reading, which depends on C1.");
  await printRefusal(
    cal.decide(id, { digest: firstRound.digest, role: "copy", verdict: "approve" }),
  );
  printField("site", `${(await fetchListings()).length} listings`);

  printStep("5. Cal rewords it, P2. The assistant corrects the time, P3.");
  const reworded = listing.text.replace("all materials are provided", "we bring the materials");
  const editedReview = await cal.revise(id, {
    digest: reopened.digest,
    payload: { ...listing, text: reworded },
  });
  const corrected = reworded.replace("14:00", "15:00");
  const correctedReview = await bot.revise(id, {
    digest: editedReview.digest,
    payload: { ...listing, text: corrected },
  });
  printField("P3", corrected);
  printReview(correctedReview);

  printStep("6. Both approve P3 on C2. The site stores the listing, then drops the connection.");
  await fetch(`${siteUrl}/drop-next-reply`, { method: "POST" });
  await fay.decide(id, { digest: correctedReview.digest, role: "facts", verdict: "approve" });
  printReview(
    await cal.decide(id, { digest: correctedReview.digest, role: "copy", verdict: "approve" }),
  );
  const { execution } = await bot.wait(id);

  printStep("7. Countersign neither guesses nor sends again. It reconciles with the site.");
  for (const { event } of (await bot.timeline(id)).events) {
    if (event.type === "outcome-changed") printField(event.status, formatReason(event.why));
  }

  printStep("8. What the site holds.");
  const published = await fetchListings();
  for (const { event, text } of published) printField(event, text);
  const { operationId } = execution;
  assert.deepEqual(published, [{ event: id, title: listing.title, text: corrected, operationId }]);
  printField(
    "site",
    `${published.length} listing, from ${execution.sends} send, under operation ${operationId}`,
  );
  console.log("\nTo try it yourself, with the inbox: npm start");
}
