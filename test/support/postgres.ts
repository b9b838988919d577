import { execFile, execFileSync, spawn } from "node:child_process";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { chown, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { findFreePort } from "../../cli/dev/ports.ts";
import { findProgram, superviseProcess, waitForOutput } from "./programs.ts";

export interface Postgres {
  url: string;
  /** Creates an empty database and returns its URL. */
  createDatabase(): Promise<string>;
  /** Sends SIGKILL: no checkpoint and no graceful shutdown. */
  kill(): Promise<void>;
  /** Kills the server if it is running, and starts it on the same data directory and port. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

function findBinaryDirectory(): string {
  const debianDirectory = "/usr/lib/postgresql";
  const versions = existsSync(debianDirectory) ? readdirSync(debianDirectory) : [];
  const descendingVersions = versions.sort((a, b) => Number(b) - Number(a));
  const initdb = findProgram(
    "initdb",
    descendingVersions.map((version) => join(debianDirectory, version, "bin")),
  );
  if (initdb) return dirname(realpathSync(initdb));
  throw new Error(
    `These tests need PostgreSQL's server, but initdb is neither on PATH nor under ${debianDirectory}. ` +
      "Install it, for example with `apt-get install postgresql` or `brew install postgresql`.",
  );
}

/** PostgreSQL refuses to run as root. */
function findUnprivilegedUser(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const readNumericId = (flag: string): number => Number(execFileSync("id", [flag, "nobody"]));
  return { uid: readNumericId("-u"), gid: readNumericId("-g") };
}

/** Starts a dedicated PostgreSQL server with fsync on. Only the role `postgres` needs no password. */
export async function startPostgres(): Promise<Postgres> {
  const binaryDirectory = findBinaryDirectory();
  const user = findUnprivilegedUser();
  const dataDirectory = await mkdtemp(join(tmpdir(), "countersign-postgres-"));
  if (user) await chown(dataDirectory, user.uid, user.gid);
  const options = { ...user, cwd: dataDirectory, env: { ...process.env, LC_ALL: "C" } };
  await promisify(execFile)(
    join(binaryDirectory, "initdb"),
    ["-D", dataDirectory, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"],
    options,
  );
  await writeFile(
    join(dataDirectory, "pg_hba.conf"),
    "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n",
  );

  const port = await findFreePort();
  const buildDatabaseUrl = (database: string): string =>
    `postgres://postgres@127.0.0.1:${port}/${database}`;
  const settings = ["fsync=on", "max_connections=200", "unix_socket_directories="];
  const flags = ["-D", dataDirectory, "-h", "127.0.0.1", "-p", `${port}`];
  let stopServer: ReturnType<typeof superviseProcess>;
  let databaseCount = 0;

  async function launchServer(remainingRetries = 100): Promise<void> {
    const server = spawn(
      join(binaryDirectory, "postgres"),
      [...flags, ...settings.flatMap((setting) => ["-c", setting])],
      options,
    );
    stopServer = superviseProcess(server, "SIGQUIT");
    try {
      await waitForOutput(server, "ready to accept connections");
    } catch (error) {
      // The backends of a killed server hold its shared memory until they exit.
      if (remainingRetries === 0 || !/still in use|already in use/.test(String(error))) throw error;
      await sleep(200);
      await launchServer(remainingRetries - 1);
    }
  }

  await launchServer();
  return {
    url: buildDatabaseUrl("postgres"),
    async createDatabase() {
      const name = `test_${++databaseCount}`;
      const client = new pg.Client(buildDatabaseUrl("postgres"));
      await client.connect();
      await client.query(`create database ${name}`).finally(() => client.end());
      return buildDatabaseUrl(name);
    },
    kill: () => stopServer("SIGKILL"),
    async restart() {
      await stopServer("SIGKILL");
      await launchServer();
    },
    async stop() {
      await stopServer();
      await rm(dataDirectory, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
