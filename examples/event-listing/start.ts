import { parseArgs } from "node:util";
import { bookbinding, familyHistory, proposeListing, repairCafe, storyHour } from "./events.ts";
import { type Example, type ExampleClients, isNotFound, runWithExample } from "./launcher.ts";

const flags = process.argv.slice(2);
const { values } = parseArgs({ args: flags, options: { data: { type: "string" } }, strict: false });
const dataDirectory = typeof values.data === "string" ? values.data : ".countersign/example";

await runWithExample(dataDirectory, flags, async (example, exited) => {
  await seedReviews(example.clients);
  console.log(await buildStartupMessage(example));
  await exited;
});
// After an early Ctrl-C, a request may still be waiting for the stopped server.
process.exit();

/** Creates four reviews, each in a different state. A restart leaves them unchanged. */
async function seedReviews(clients: ExampleClients): Promise<void> {
  const { admin, calendar, fay } = clients;
  const isNew = (id: string): Promise<boolean> => isNotFound(admin.get(id));

  if (await isNew(storyHour.id)) {
    const { id, digest } = await proposeListing(clients, storyHour);
    await fay.decide(id, { digest, role: "facts", verdict: "approve" });
    await calendar.putContext(`schedule:${id}`, { ...storyHour.schedule, room: "West Room" });
    await admin.wait(id, { until: ({ round }) => round > 1 });
  }
  if (await isNew(familyHistory.id)) {
    const { id, digest } = await proposeListing(clients, familyHistory);
    const reason = "Who agreed to a free year of the archive? The schedule doesn't mention it.";
    await fay.decide(id, { digest, role: "facts", verdict: "ask", reason });
  }
  if (await isNew(repairCafe.id)) {
    const { id, digest } = await proposeListing(clients, repairCafe);
    await fay.decide(id, {
      digest,
      role: "facts",
      verdict: "approve",
      reason: "It matches the calendar.",
    });
  }
  if (await isNew(bookbinding.id)) await proposeListing(clients, bookbinding);
}

async function buildStartupMessage({
  url,
  temporalUiUrl,
  siteUrl,
  clients,
}: Example): Promise<string> {
  const issueLink = async (id: string): Promise<string> =>
    (await clients.admin.admin.signInLink(id)).url;
  const changedFacts = JSON.stringify({ ...bookbinding.schedule, start: "15:00" });
  const correctedPayload = JSON.stringify({
    title: bookbinding.listing.title,
    text: "18 May at 15:00, East Room.",
  });
  const quotedDirectory = /^[\w./-]+$/.test(dataDirectory)
    ? dataDirectory
    : `'${dataDirectory.replaceAll("'", "'\\''")}'`;
  return `
Countersign is ready, with the event-listing example. Ctrl-C stops it, and nothing is lost.

A listing is published once Fay has approved its facts and Cal its wording.
Each link signs in once. Use a private window to be two people at a time.

  Fay, facts      ${await issueLink("fay")}
  Cal, copy       ${await issueLink("cal")}
  Opal, operator  ${await issueLink("opal")}

  Inbox and API   ${url}
  Listing site    ${siteUrl}
  Temporal UI     ${temporalUiUrl}

Or use another terminal, in this directory. Paste this first:

  cs() { COUNTERSIGN_URL=${url} COUNTERSIGN_TOKEN=$(cat ${quotedDirectory}/$1-token) node dist/cli/main.js "\${@:2}"; }

Read a listing, and approve what you read:

  cs fay list
  cs fay show E17
  cs fay approve E17 --round 1

Change the start time. Fay's approval stops counting, and Cal's comes too late:

  cs calendar context put schedule:E17 '${changedFacts}'
  cs cal approve E17 --round 1
  cs cal show E17

Correct the listing. Once both approve that, the site shows it:

  cs bot revise E17 --round 2 --payload '${correctedPayload}'
  cs fay approve E17 --round 3
  cs cal approve E17 --round 3
  cs cal wait E17

Have the site lose its reply to the next listing. It is still published once:

  curl -X POST ${siteUrl}/drop-next-reply
  cs cal approve E18 --round 1
  cs cal wait E18

Each start prints new links. To run all of these steps automatically: npm run demo
`;
}
