import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import type { Review } from "countersign";
import { runIsolated, runWithDev } from "../support/dev-process.ts";
import { printField, printRefusal, printReview, printStep } from "../support/output.ts";
import { type Cluster, startCluster } from "./cluster.ts";
import {
  createClients,
  type GetClient,
  proposeDeployment,
  publishCatalog,
  services,
} from "./organization.ts";

console.log("Starting Temporal, Countersign and a mock cluster…");
await runIsolated(async (dataDirectory, flags) => {
  using cluster = await startCluster();
  const adminToken = randomBytes(32).toString("hex");
  const configurationUrl = new URL("countersign.yaml", import.meta.url);
  const environment = { CLUSTER_URL: cluster.url, COUNTERSIGN_ADMIN_TOKEN: adminToken };
  await runWithDev({ configurationUrl, dataDirectory, flags, environment }, async ({ url }) =>
    runDemo(await createClients(url, adminToken), cluster),
  );
});
// After an interrupt, `runDemo` may still be waiting for the stopped server.
process.exit();

async function runDemo(getClient: GetClient, { jobs }: Cluster): Promise<void> {
  const [pipeline, calendar] = [getClient("pipeline"), getClient("calendar")];
  const approveAs = (principalId: string, role: string, { id, digest }: Review): Promise<Review> =>
    getClient(principalId).decide(id, { digest, role, verdict: "approve" });
  const listWaitingReviews = (principalId: string): Promise<Review[]> =>
    Array.fromAsync(getClient(principalId).listAll({ waitingForMe: true }));
  const printJobs = (): void =>
    printField("cluster", jobs.map((job) => `${job.target} ${job.status}`).join(", ") || "No jobs");

  async function completeDeployment({ id, target }: Review): Promise<Review> {
    const { execution } = await pipeline.wait(id, {
      until: ({ execution }) => Boolean(execution.acceptedAt),
    });
    printField(execution.status, `Waiting for ${execution.waitingFor}.`);
    const job = jobs.find((candidate) => candidate.target === target);
    assert(job, `The cluster has no job for ${target}.`);
    job.status = "succeeded";
    const review = await pipeline.wait(id);
    printField(review.execution.status, `Round ${review.round}. ${review.explanation.summary}`);
    printJobs();
    return review;
  }

  printStep("1. Dana updates a library in every service. Each change goes to its own owner.");
  await publishCatalog(getClient("catalog"));
  await calendar.putContext("freeze:production", { active: false });
  await getClient("git").putContext("commit:4f2a9c1", { authors: ["dana@example.com"] });
  for (const { name } of services) await proposeDeployment(pipeline, name, "4f2a9c1");
  const servicesByOwner = Map.groupBy(services, ({ owner }) => owner);
  for (const [owner, ownedServices] of servicesByOwner) {
    assert.deepEqual(
      (await listWaitingReviews(owner)).map(({ target }) => target).sort(),
      ownedServices.map(({ name }) => `${name}@4f2a9c1`),
    );
  }
  printField(
    "waiting",
    `${services.length} changes. Each of ${servicesByOwner.size} owners has only their own.`,
  );

  printStep("2. service-017 needs its owner, and then security.");
  const change = await pipeline.get("service-017-4f2a9c1");
  printReview(change);
  await printRefusal(approveAs("owner-2", "owner", change));
  await printRefusal(approveAs("sam", "security", change));
  printReview(await approveAs("owner-1", "owner", change));

  printStep("3. A freeze starts. Security approves, and the change is held.");
  await calendar.putContext("freeze:production", { active: true });
  printReview(await approveAs("sam", "security", change));
  printJobs();

  printStep(
    "4. The freeze ends. The same approvals start a deployment job, which Countersign polls.",
  );
  await calendar.putContext("freeze:production", { active: false });
  assert.equal((await completeDeployment(change)).digest, change.digest);

  printStep("5. In the next freeze, service-242 fails while its owner is asleep. Omar overrides.");
  await calendar.putContext("freeze:production", { active: true });
  await getClient("git").putContext("commit:b81d07e", { authors: ["dana@example.com"] });
  const hotfix = await proposeDeployment(pipeline, "service-242", "b81d07e");
  const reason = "Checkout is down, and the owner is asleep.";
  await getClient("omar").override(hotfix.id, { digest: hotfix.digest, reason });
  await completeDeployment(hotfix);

  printStep("6. The override stays in the skipped reviewers' lists until they follow up.");
  for (const [principalId, role] of [
    ["owner-24", "owner"],
    ["sam", "security"],
  ] as const) {
    const findHotfix = async (): Promise<Review | undefined> =>
      (await listWaitingReviews(principalId)).find(({ id }) => id === hotfix.id);
    assert.deepEqual((await findHotfix())?.you.followUpRoles, [role]);
    const { override } = await approveAs(principalId, role, hotfix);
    assert.equal(await findHotfix(), undefined);
    const missingRoles = override?.missing.flatMap(({ roles }) => roles).join(", ") || "none";
    printField(principalId, `Followed up as ${role}. Missing follow-ups: ${missingRoles}.`);
  }
  printReview(await pipeline.get(hotfix.id));
  printJobs();
}
