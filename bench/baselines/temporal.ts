import type { Connection } from "@temporalio/client";
import type { Harness } from "../harness.ts";
import type { Implementation } from "../implementation.ts";

const taskQueue = "baselines";
const pendingAttributes = [
  { key: { name: "ApprovalStatus", type: "KEYWORD" as const }, value: "pending" },
];

/** These are called straight through Temporal's client, with no HTTP API or authentication in front. */
export async function createTemporalBaselines(harness: Harness): Promise<Implementation[]> {
  const { workflow, connection } = harness.temporal;
  await (connection as Connection).operatorService.addSearchAttributes({
    namespace: "default",
    searchAttributes: { ApprovalStatus: 2 },
  });
  await harness.startProcess(new URL("worker.ts", import.meta.url), {
    DATABASE_URL: await harness.createDatabase(),
    DESTINATION_URL: harness.destinationUrl,
  });
  const getWorkflowHandle: Implementation["getWorkflowHandle"] = (id) => workflow.getHandle(id);
  return [
    {
      name: "audited",
      getWorkflowHandle,
      async propose(id, payload) {
        const handle = await workflow.start("audited", {
          workflowId: id,
          taskQueue,
          args: [id, payload],
          typedSearchAttributes: pendingAttributes,
        });
        return (role) => handle.executeUpdate("decide", { args: [role] });
      },
    },
    {
      name: "bare",
      getWorkflowHandle,
      async propose(id, payload) {
        const handle = await workflow.start("bare", {
          workflowId: id,
          taskQueue,
          args: [id, payload],
        });
        return (role) => handle.signal("decide", role);
      },
    },
    {
      name: "empty",
      isUpperBound: true,
      getWorkflowHandle,
      async propose(id) {
        await workflow.start("empty", { workflowId: id, taskQueue });
        return async () => {};
      },
    },
  ];
}
