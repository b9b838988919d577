// Usage: node start.ts ORDER AMOUNT. Starts the workflow for one return, and prints its result.
import { Client, Connection } from "@temporalio/client";
import { loadClientConnectConfig } from "@temporalio/envconfig";
import type { handleReturn } from "./workflows.ts";

const [order = "1042", amount = "5000"] = process.argv.slice(2);
const { connectionOptions, namespace } = loadClientConnectConfig();
const client = new Client({ connection: await Connection.connect(connectionOptions), namespace });

const result = await client.workflow.execute<typeof handleReturn>("handleReturn", {
  taskQueue: "shop",
  workflowId: `return-${order}`,
  args: [order, Number(amount)],
});
console.log(result);
