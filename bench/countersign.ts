import type { ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { Countersign } from "countersign";
import { findFreePort } from "../cli/dev/ports.ts";
import type { Harness } from "./harness.ts";
import type { Implementation, Role } from "./implementation.ts";

export interface CountersignInstance extends Record<Role | "admin" | "proposer", Countersign> {
  url: string;
  adminToken: string;
  database: string;
  process: ChildProcess;
}

const processModule = new URL("countersign-process.ts", import.meta.url);

export function startWorker(
  harness: Harness,
  { database, url }: CountersignInstance,
): Promise<ChildProcess> {
  return harness.startProcess(processModule, {
    DATABASE_URL: database,
    COUNTERSIGN_LOG_LEVEL: "error",
    COUNTERSIGN_PUBLIC_URL: url,
    WORKER: "yes",
  });
}

/** Starts Countersign on a new ledger, with a client for each principal. */
export async function startCountersign(
  harness: Harness,
  { worker = true } = {},
): Promise<CountersignInstance> {
  const [database, port, adminToken] = [
    await harness.createDatabase(),
    await findFreePort(),
    randomUUID(),
  ];
  const url = `http://127.0.0.1:${port}`;
  const process = await harness.startProcess(processModule, {
    DATABASE_URL: database,
    COUNTERSIGN_ADMIN_TOKEN: adminToken,
    COUNTERSIGN_LOG_LEVEL: "error",
    COUNTERSIGN_PUBLIC_URL: url,
    PORT: String(port),
    WORKER: worker ? "yes" : "",
  });
  const admin = new Countersign({ url, token: adminToken });
  await admin.admin.applyConfiguration({
    policies: { listing: { rule: "everyone", roles: ["facts", "copy"] }, none: { rule: "none" } },
    destinations: {
      site: { type: "http", url: `${harness.destinationUrl}/{target}` },
      agent: { type: "caller" },
    },
    operations: {
      publish: { policy: "listing", destination: "site", contexts: ["schedule:*"] },
      tool: { policy: "listing", destination: "agent" },
      unreviewed: { policy: "none", destination: "agent" },
    },
  });
  await admin.putContext("schedule:main", { room: "East", start: "14:00" });
  const createPrincipalClient = async (
    id: string,
    grants: Parameters<typeof admin.admin.putPrincipal>[1],
  ): Promise<Countersign> => {
    await admin.admin.putPrincipal(id, grants);
    return new Countersign({ url, token: (await admin.admin.issueToken(id)).token });
  };
  return {
    url,
    adminToken,
    database,
    process,
    admin,
    proposer: await createPrincipalClient("proposer", { kind: "service", proposes: ["*"] }),
    facts: await createPrincipalClient("facts", { kind: "human", roles: ["facts"] }),
    copy: await createPrincipalClient("copy", { kind: "human", roles: ["copy"] }),
  };
}

/** Replaces the process of `instance` with a server that has no worker, and a fresh heap. */
export async function restartServer(
  harness: Harness,
  { process, database, url, adminToken }: CountersignInstance,
  nodeOptions: string,
): Promise<ChildProcess> {
  process.kill("SIGKILL");
  await once(process, "exit");
  return harness.startProcess(processModule, {
    DATABASE_URL: database,
    COUNTERSIGN_ADMIN_TOKEN: adminToken,
    COUNTERSIGN_LOG_LEVEL: "error",
    PORT: new URL(url).port,
    NODE_OPTIONS: nodeOptions,
  });
}

export function createCountersignImplementation(
  { temporal }: Harness,
  instance: CountersignInstance,
  contextKey = "schedule:main",
): Implementation {
  const contexts = [{ key: contextKey, reason: "It gives the room and the time." }];
  return {
    name: "Countersign",
    async propose(id, payload) {
      const { digest } = await instance.proposer.propose({
        id,
        operation: "publish",
        target: id,
        payload,
        contexts,
      });
      return (role) => instance[role].decide(id, { digest, role, verdict: "approve" });
    },
    getWorkflowHandle: (id) => temporal.workflow.getHandle(`review/${id}`),
  };
}
