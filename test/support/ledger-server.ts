/** An API server without Temporal, for reads. Its arguments are a database URL and the administrator's token. */
import type { Client } from "@temporalio/client";
import { pino } from "pino";
import { openLedger } from "../../ledger/index.ts";
import { createServer } from "../../server/server.ts";

const [databaseUrl = "", adminToken] = process.argv.slice(2);
const server = await createServer({
  ledger: await openLedger(databaseUrl),
  temporal: Promise.withResolvers<Client>().promise,
  log: pino({ level: "silent" }),
  environment: {},
  adminToken,
});
console.log(await server.listen({ host: "127.0.0.1", port: 0 }));
