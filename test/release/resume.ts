// Continues the reviews of a restored ledger. freeze.ts stores what the release returns from these
// functions, and the tests require the same results from the current code.
import type { Destination } from "./destination.ts";
import { facts } from "./review-driver.ts";
import type { Service } from "./service.ts";
import { readEvents } from "./snapshot.ts";

export type FirstStep = Awaited<ReturnType<typeof runFirstStep>>;
export type Outcome = Awaited<ReturnType<typeof finishReviews>>[string];

const maxPassCount = 8;
const maxStepCount = 10;
const passIntervalMs = 10 * 60_000;

/** Runs the activity with which a workflow resumes, and returns its result without any sentence. */
export async function runFirstStep(service: Service, id: string) {
  const eventCount = (await readEvents(service.admin, id)).length;
  const { round, status, execution, next } = await service.advanceReview(id);
  const appendedEvents = (await readEvents(service.admin, id)).slice(eventCount);
  return {
    round,
    status,
    execution,
    nextStep: next.step,
    timerMs: (next.step === "wait" && next.timer?.ms) || null,
    appendedEventTypes: appendedEvents.map(({ event }) => event.type),
  };
}

/** Runs activities as the review workflow would, until it has to wait or is done. */
export async function runUntilQuiescent(service: Service, id: string) {
  for (let stepCount = 0; stepCount < maxStepCount; stepCount += 1) {
    const progress = await service.advanceReview(id);
    const { step } = progress.next;
    if (step === "publish") await service.publishAction(id);
    else if (step === "reconcile") await service.reconcileOutcome(id);
    else if (step === "reply") await service.sendReply(id);
    else if (step !== "reopen") return progress;
  }
  throw new Error(`Review ${id} is not quiescent after ${maxStepCount} steps.`);
}

/** Takes every review to its end, supplying only the input that each still lacks. */
export async function finishReviews(service: Service, destination: Destination, ids: string[]) {
  const addedApprovals = new Map(ids.map((id) => [id, [] as string[]]));
  const openIds = new Set(ids);
  for (let passCount = 0; openIds.size > 0; passCount += 1) {
    if (passCount === maxPassCount)
      throw new Error(`Still open after ${maxPassCount} passes: ${[...openIds].join(", ")}.`);
    for (const id of openIds) {
      const { status, next } = await runUntilQuiescent(service, id);
      if (next.step === "done") openIds.delete(id);
      else if (status === "pending")
        addedApprovals.get(id)!.push(...(await approveRound(service, id)));
      else await unblockReview(service, destination, id);
      await runUntilQuiescent(service, id);
    }
    service.advanceClock(passIntervalMs);
  }

  const readOutcome = async (id: string) => {
    const { status, round, execution } = await service.admin.get(id);
    const outcome = {
      status,
      round,
      execution: execution.status,
      operationId: execution.operationId ?? null,
      sendCount: execution.sends ?? 0,
      addedApprovals: addedApprovals.get(id)!,
    };
    return [id, outcome] as const;
  };
  return Object.fromEntries(await Promise.all(ids.map(readOutcome)));
}

/** Approves in each role whose turn it is, and returns those roles. */
async function approveRound({ getClient }: Service, id: string): Promise<string[]> {
  const roles: string[] = [];
  for (const role of ["lead", "facts", "copy"]) {
    const reviewer = getClient(`${role}-reviewer`);
    const { digest, explanation } = await getClient("admin").get(id);
    if (!explanation.missing.some((seat) => seat.roles.includes(role))) continue;
    await reviewer.decide(id, { digest, role, verdict: "approve" });
    roles.push(role);
  }
  return roles;
}

/** Acts as the context's writer, the caller or the operator, if the review waits for one. */
async function unblockReview({ admin, getClient }: Service, { effects }: Destination, id: string) {
  const proposer = getClient("proposer");
  const { status, execution, packet } = await admin.get(id);
  if (status === "stale") {
    await proposer.putContext(`schedule:${id}`, facts);
  } else if (execution.claimable || execution.claimant) {
    const operationId =
      execution.operationId ?? (await proposer.claim(id, packet!.action)).operationId;
    await proposer.report(id, { operationId, status: "succeeded" });
  } else if (execution.needsOperator) {
    const isApplied = effects.some(({ operationId }) => operationId === execution.operationId);
    const settlement = {
      status: isApplied ? "succeeded" : "failed",
      evidence: "Checked.",
    } as const;
    await getClient("operator").settle(id, settlement);
  }
}
