import { vi } from "vitest";

/** Registers `namespace`, and a Nexus endpoint for each of `endpoints` that targets Countersign's. */
export async function createCallerNamespace(
  { connection },
  namespace: string,
  endpoints: string[],
) {
  await connection.workflowService.registerNamespace({
    namespace,
    workflowExecutionRetentionPeriod: { seconds: 86_400 },
  });
  for (const name of endpoints) {
    const target = { worker: { namespace: "default", taskQueue: `countersign-nexus-${name}` } };
    await connection.operatorService.createNexusEndpoint({ spec: { name, target } });
  }
  const request = { namespace, taskQueue: { name: "shop" } };
  await vi.waitFor(() => connection.workflowService.describeTaskQueue(request), 45_000);
}
