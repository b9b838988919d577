import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Countersign, type CountersignError } from "countersign";
import { type DevAddresses, runWithDev } from "../support/dev-process.ts";
import { startSite } from "./site.ts";

const principals = {
  bot: { kind: "agent", name: "Listings assistant", proposes: ["publish"] },
  calendar: { kind: "service", name: "Room calendar", writesContexts: ["schedule:*"] },
  fay: { kind: "human", name: "Fay (facts)", roles: ["facts"] },
  cal: { kind: "human", name: "Cal (copy)", roles: ["copy"] },
  opal: { kind: "human", name: "Opal (operator)", operates: ["publish"] },
} satisfies Record<string, Parameters<Countersign["admin"]["putPrincipal"]>[1]>;

/** A client for each of the example's principals, and for the administrator. */
export type ExampleClients = Record<keyof typeof principals | "admin", Countersign>;

export interface Example extends DevAddresses {
  siteUrl: string;
  clients: ExampleClients;
}

/** Runs the site for the duration of `runWithDev`. */
export async function runWithExample(
  dataDirectory: string,
  flags: string[],
  callback: (example: Example, exited: Promise<unknown>) => Promise<unknown>,
): Promise<void> {
  mkdirSync(dataDirectory, { recursive: true, mode: 0o700 });
  // The site's URL is part of what reviewers approve, so its port persists across restarts.
  const portFile = join(dataDirectory, "site-port");
  const site = await startSite(
    join(dataDirectory, "listings.json"),
    Number(readFileIfExists(portFile) ?? 0),
  );
  const configurationUrl = new URL("countersign.yaml", import.meta.url);
  const environment = { SITE_URL: site.url };
  await runWithDev({ configurationUrl, dataDirectory, flags, environment }, async (dev, exited) => {
    writeFileSync(portFile, String(site.port));
    const clients = await createClients(dev.url, dataDirectory);
    await callback({ ...dev, siteUrl: site.url, clients }, exited);
  }).finally(site.stop);
}

function getTokenPath(dataDirectory: string, id: string): string {
  return join(dataDirectory, `${id}-token`);
}

async function createClients(url: string, dataDirectory: string): Promise<ExampleClients> {
  const token =
    process.env.COUNTERSIGN_ADMIN_TOKEN || readFileIfExists(getTokenPath(dataDirectory, "admin"));
  const clients = { admin: new Countersign({ url, token }) } as ExampleClients;
  for (const id of Object.keys(principals) as (keyof typeof principals)[]) {
    const { admin } = clients.admin;
    const path = getTokenPath(dataDirectory, id);
    const isNew = await isNotFound(admin.getPrincipal(id));
    if (isNew) await admin.putPrincipal(id, principals[id]);
    if (isNew || !existsSync(path))
      writeFileSync(path, `${(await admin.issueToken(id)).token}\n`, { mode: 0o600 });
    clients[id] = new Countersign({ url, token: readFileIfExists(path) });
  }
  return clients;
}

export function isNotFound(request: Promise<unknown>): Promise<boolean> {
  return request.then(
    () => false,
    (error: CountersignError) => error.code === "not-found" || Promise.reject(error),
  );
}

function readFileIfExists(path: string): string | undefined {
  return existsSync(path) ? readFileSync(path, "utf8") : undefined;
}
