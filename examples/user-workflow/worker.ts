import { fileURLToPath } from "node:url";
import { loadClientConnectConfig } from "@temporalio/envconfig";
import { NativeConnection, Worker } from "@temporalio/worker";
import type { Action } from "countersign";
import { countersignActivities } from "countersign/activities";

/** A shop would call its payment provider here, with the operation ID as the idempotency key. */
async function issueRefund({ target, payload }: Action, operationId: string): Promise<string> {
  console.log(`Paying ${JSON.stringify(payload)} back on order ${target}`);
  return `payment-${operationId}`;
}

const { connectionOptions, namespace } = loadClientConnectConfig();
const worker = await Worker.create({
  connection: await NativeConnection.connect(connectionOptions),
  namespace,
  taskQueue: "shop",
  workflowsPath: fileURLToPath(new URL("workflows.ts", import.meta.url)),
  activities: countersignActivities({ runners: { refund: issueRefund } }),
});
await worker.run();
