import type { Command } from "commander";
import { defaultPort } from "../../client/transport.ts";
import { describeCommand } from "../help.ts";
import { waitForInterrupt } from "../interrupt.ts";
import { parseNonNegativeInteger } from "../options.ts";
import type { ListenAddress, Services } from "../services.ts";

export function addProcessCommands(program: Command): void {
  describeCommand(program.command("server"), {
    summary: "serve the API and the inbox, on DATABASE_URL and TEMPORAL_*",
    details:
      "It speaks plain HTTP, so put a proxy that terminates TLS in front of it. On SIGTERM or SIGINT it gives the requests in progress 8 seconds.",
    examples: ["server --host 0.0.0.0"],
  })
    .option("--host <address>", "the address to listen on", "127.0.0.1")
    .option("--port <number>", "the port to listen on", parseNonNegativeInteger, defaultPort)
    .action(async (address: ListenAddress) => {
      const shutdownRequested = waitForInterrupt();
      const { runServer } = await import("../production.ts");
      await runWithServices((services) => runServer(services, address, shutdownRequested));
    });

  describeCommand(program.command("worker"), {
    summary: "run the workflows and activities, on DATABASE_URL and TEMPORAL_*",
    details:
      "It listens only with --port. On SIGTERM or SIGINT it finishes its sends and records their results: allow it twice your longest destination `timeout`, plus a few seconds. A second signal ends it at once.",
    examples: ["worker --port 7421"],
  })
    .option(
      "--port <number>",
      "serve /healthz, /readyz and /metrics on this port",
      parseNonNegativeInteger,
    )
    .option("--host <address>", "the address to serve them on", "127.0.0.1")
    .action(async (address: { host: string; port?: number }) => {
      const shutdownRequested = waitForInterrupt();
      const { runWorker } = await import("../production.ts");
      await runWithServices((services) => runWorker(services, address, shutdownRequested));
    });

  describeCommand(program.command("after-restore"), {
    summary: "list the reviews that a ledger restored to DATABASE_URL could run a second time",
    details:
      "Each is listed with its target and operation ID. Without --halt it changes nothing. Stop every server and worker first.",
  })
    .option(
      "--halt",
      "withdraw the unclaimed ones, have the claimed ones reconciled, and resume sending",
    )
    .option("--json", "print one JSON object for each")
    .action(async (options: { halt?: boolean; json?: boolean }) => {
      const { checkRestoredLedger } = await import("../restore-check.ts");
      await checkRestoredLedger(options);
    });
}

async function runWithServices(run: (services: Services) => Promise<void>): Promise<void> {
  const { openServices } = await import("../services.ts");
  const services = await openServices(process.env);
  await run(services).finally(services.close);
}
