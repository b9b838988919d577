import { fileURLToPath } from "node:url";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { sql } from "kysely";
import { connectDatabase } from "../../ledger/index.ts";
import type { Payload } from "../implementation.ts";
import { postPayload } from "./http-client.ts";

const { DATABASE_URL = "", DESTINATION_URL = "", TEMPORAL_ADDRESS } = process.env;

// Countersign's own connection code, so that the drivers and the durability are the same.
const { db } = await connectDatabase(DATABASE_URL);
await sql`create table audit (review text, entry text, body text, primary key (review, entry))`.execute(
  db,
);
await sql`create table facts (key text primary key, revision integer)`.execute(db);
await sql`insert into facts values ('schedule:main', 1)`.execute(db);

const activities = {
  async write(review: string, entry: string, body: unknown): Promise<void> {
    await sql`insert into audit values (${review}, ${entry}, ${JSON.stringify(body)}) on conflict do nothing`.execute(
      db,
    );
  },
  async isFresh(key: string, revision: number): Promise<boolean> {
    const { rows } = await sql<{
      revision: number;
    }>`select revision from facts where key = ${key}`.execute(db);
    return rows[0]?.revision === revision;
  },
  publish: (id: string, payload: Payload): Promise<unknown> =>
    postPayload(DESTINATION_URL, id, payload),
};
export type Activities = typeof activities;

Runtime.install({ logger: new DefaultLogger("ERROR") });
const worker = await Worker.create({
  connection: await NativeConnection.connect({ address: TEMPORAL_ADDRESS }),
  taskQueue: "baselines",
  workflowsPath: fileURLToPath(new URL("workflows.ts", import.meta.url)),
  activities,
});
process.on("disconnect", () => process.exit());
process.send?.("ready");
await worker.run();
