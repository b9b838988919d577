import { getProcessUsage } from "./process-usage.ts";

/** The built product: a server and a worker in one process, or just the worker. */
const { openServices, startApiServer, startTemporalWorker } = (await import(
  new URL("../dist/cli/services.js", import.meta.url).href
)) as typeof import("../cli/services.ts");

const { PORT, WORKER } = process.env;
const services = await openServices(process.env);
if (WORKER) await startTemporalWorker(services);
if (PORT) await startApiServer(services, { host: "127.0.0.1", port: Number(PORT) });

process.on("message", (request) =>
  process.send?.(
    request === "peak-usage"
      ? getProcessUsage()
      : { rss: process.memoryUsage.rss(), ...process.cpuUsage() },
  ),
);
process.on("disconnect", () => process.exit());
process.send?.("ready");
