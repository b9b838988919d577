import { spawn } from "node:child_process";
import { chmod, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findFreePort } from "../../cli/dev/ports.ts";
import { findProgram, superviseProcess, waitForOutput } from "../support/programs.ts";

/** Starts PgBouncer in transaction mode in front of `databaseUrl`, and returns the URL through it. */
export async function startPgBouncer(databaseUrl: string) {
  const program = findProgram("pgbouncer", ["/usr/sbin"]);
  if (!program) throw new Error("These tests need PgBouncer: `apt-get install pgbouncer`.");
  const url = new URL(databaseUrl);
  const port = await findFreePort();
  const directory = await mkdtemp(join(tmpdir(), "countersign-pgbouncer-"));
  await chmod(directory, 0o755);
  const file = join(directory, "pgbouncer.ini");
  await writeFile(
    file,
    `[databases]
* = host=${url.hostname} port=${url.port} user=${url.username}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
`,
  );
  // PgBouncer refuses to run as root.
  const server = spawn(program, process.getuid?.() === 0 ? ["--user=nobody", file] : [file]);
  const stopServer = superviseProcess(server, "SIGKILL");
  await waitForOutput(server, "process up");
  url.port = String(port);
  return {
    url: url.href,
    async stop() {
      await stopServer();
      await rm(directory, { recursive: true });
    },
  };
}
