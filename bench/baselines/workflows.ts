import {
  condition,
  defineSignal,
  defineUpdate,
  proxyActivities,
  setHandler,
  upsertSearchAttributes,
} from "@temporalio/workflow";
import type { Payload, Role } from "../implementation.ts";
import type { Activities } from "./worker.ts";

const { write, isFresh, publish } = proxyActivities<Activities>({ startToCloseTimeout: "30s" });

function setApprovalStatus(value: string): void {
  upsertSearchAttributes([{ key: { name: "ApprovalStatus", type: "KEYWORD" }, value }]);
}

/**
 * A hand-written workflow that keeps an equivalent audit record. Its initial status is `pending`.
 */
export async function audited(id: string, payload: Payload): Promise<void> {
  const approvals = new Set<Role>();
  const proposalWrite = write(id, "proposed", payload);
  setHandler(defineUpdate<void, [Role]>("decide"), async (role) => {
    await proposalWrite;
    await write(id, `approved by ${role}`, {});
    approvals.add(role);
  });
  await proposalWrite;
  await condition(() => approvals.size === 2);

  if (!(await isFresh("schedule:main", 1))) return setApprovalStatus("stale");
  await write(id, "published", await publish(id, payload));
  setApprovalStatus("published");
}

export async function bare(id: string, payload: Payload): Promise<void> {
  const approvals = new Set<Role>();
  setHandler(defineSignal<[Role]>("decide"), (role) => void approvals.add(role));
  await condition(() => approvals.size === 2);
  await publish(id, payload);
}

export async function empty(): Promise<void> {}
