import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import type { Client } from "@temporalio/client";
import type { Review } from "countersign";
import { type Signer, submitDecision } from "countersign/signals";
import type { Json } from "../domain/values.ts";
import type { CountersignInstance } from "./countersign.ts";

export interface FeatureFixture extends CountersignInstance {
  /** The assignee `copy`, for signed decisions. */
  signer: Signer & { temporal: Client };
  /** Starts a workflow that calls the Nexus operation, and resolves with its result. */
  callNexus(proposal: object): Promise<unknown>;
  runCli(principal: "proposer" | "facts" | "copy", ...args: string[]): Promise<void>;
  payloadPath: string;
}

export type MeasureStep = <T>(name: string, step: () => Promise<T>) => Promise<T>;

/** One operation that uses every feature. `destinationUrl` accepts jobs. */
export function buildFeatureConfiguration(destinationUrl: string): object {
  const job = { success: { "/status": "succeeded" }, failure: { "/status": "failed" } };
  return {
    policies: {
      owned: {
        rule: "first",
        roles: ["owner"],
        assignees: { owner: "facts.service.owner" },
        delegateRoles: ["facts"],
        override: { roles: ["facts"] },
        editableFields: ["/amount"],
        editorMayApprove: true,
      },
    },
    destinations: { site: { type: "http", url: `${destinationUrl}/{target}`, job } },
    operations: {
      deploy: {
        destination: "site",
        requires: ["service:{target}"],
        preconditions: [
          { context: "freeze:{target}", expression: "!facts.freeze.active && payload.amount > 0" },
        ],
        policy: [
          { when: "size(payload.data) == 0", deny: "It is empty." },
          { budget: { sum: "payload.amount", limit: 1e9, period: "1d" }, use: "owned" },
          { deny: "The budget is spent." },
        ],
      },
    },
    nexus: { endpoints: { bench: { principal: "proposer" } } },
  };
}

/** Runs each feature once, with `data` in the payload and in the precondition's facts. */
export async function runFeatureSteps(
  fixture: FeatureFixture,
  data: Json,
  measureStep: MeasureStep,
): Promise<void> {
  const { admin, proposer, facts, copy, runCli, payloadPath } = fixture;
  const target = randomUUID();
  let amount = 0;
  const buildProposal = (): Parameters<typeof proposer.propose>[0] & { id: string } => ({
    id: randomUUID(),
    operation: "deploy",
    target,
    payload: { amount: ++amount, data },
  });
  // A search first indexes what the worker has not, so no later step pays for that.
  const updateIndex = (): Promise<unknown> => admin.list({ search: target, brief: true });
  const proposeIndexed = (): Promise<Review> =>
    proposer.propose(buildProposal()).finally(updateIndex);
  const approval = { role: "owner", verdict: "approve" } as const;

  await admin.putContext(`service:${target}`, { owner: "copy" });
  await measureStep("Write a precondition's facts", () =>
    admin.putContext(`freeze:${target}`, { active: false, data }),
  );
  await admin.pause("deploy", { reason: "The steps are measured one by one." });
  const edited = await measureStep("Propose: expression, budget, assignee", () =>
    proposer.propose(buildProposal()),
  );
  await measureStep("Index and search", updateIndex);
  await measureStep("Read", () => copy.get(edited.id));
  const payload = { amount: ++amount, data };
  await measureStep("Edit and approve", () =>
    copy.decide(edited.id, { ...approval, digest: edited.digest, payload }),
  );
  await updateIndex();
  await measureStep("Read, while paused", () => copy.get(edited.id));
  await measureStep("Resume, send and poll the job", async () => {
    await admin.resume("deploy");
    const { execution } = await proposer.wait(edited.id);
    if (execution.status !== "succeeded") throw new Error(`The job is ${execution.status}.`);
  });

  await admin.pause("deploy", { reason: "The other reviews are not sent." });
  const overridden = await proposeIndexed();
  await measureStep("Override", () =>
    facts.override(overridden.id, { digest: overridden.digest, reason: "It is urgent." }),
  );
  await proposer.withdraw(overridden.id);
  await updateIndex();
  const delegated = await proposeIndexed();
  await measureStep("Approve as a delegate", () =>
    facts.decide(delegated.id, { ...approval, digest: delegated.digest }),
  );
  await proposer.withdraw(delegated.id);
  const updated = await proposeIndexed();
  await measureStep("The Update `decide`", async () => {
    const body = { ...approval, digest: updated.digest };
    const { counted, why } = await submitDecision(fixture.signer, updated.id, body);
    if (!counted) throw new Error(`The decision did not count: ${why}`);
  });
  await proposer.withdraw(updated.id);
  await updateIndex();
  await measureStep("Nexus: propose, withdraw, result", async () => {
    const result = fixture.callNexus(buildProposal());
    const filter = { context: `service:${target}`, status: "pending", brief: true } as const;
    let id: string | undefined;
    while (!id) {
      await Promise.race([result, new Promise((resolve) => setTimeout(resolve, 100))]);
      id = (await admin.list(filter)).reviews[0]?.id;
    }
    await proposer.withdraw(id);
    await result;
  });
  await updateIndex();

  const proposal = buildProposal();
  await writeFile(payloadPath, JSON.stringify(proposal));
  await measureStep("CLI: `propose`", () => runCli("proposer", "propose", payloadPath));
  await updateIndex();
  await measureStep("CLI: `show`", () => runCli("copy", "show", proposal.id));
  await measureStep("CLI: `approve --set`", () =>
    runCli("copy", "approve", proposal.id, "--round", "1", "--set", `/amount=${++amount}`),
  );
  await updateIndex();
  await measureStep("CLI: `show`, after the edit", () => runCli("copy", "show", proposal.id));
  await proposer.withdraw(proposal.id);
  await updateIndex();
  await admin.resume("deploy");
}
