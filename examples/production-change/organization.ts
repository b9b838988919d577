import { Countersign, type Review } from "countersign";

export const services = Array.from({ length: 300 }, (_, index) => ({
  name: `service-${String(index).padStart(3, "0")}`,
  owner: `owner-${Math.floor(index / 10)}`,
}));

export type GetClient = (principalId: string) => Countersign;

/** Adds the owners, who hold no role, and issues a token for every principal. */
export async function createClients(url: string, adminToken: string): Promise<GetClient> {
  const { admin } = new Countersign({ url, token: adminToken });
  const owners = new Set(services.map(({ owner }) => owner));
  for (const id of owners)
    await admin.putPrincipal(id, { kind: "human", email: `${id}@example.com` });
  const tokens = new Map<string, string>();
  for (const id of [...owners, "catalog", "git", "calendar", "pipeline", "sam", "omar"])
    tokens.set(id, (await admin.issueToken(id)).token);
  return (principalId) => new Countersign({ url, token: tokens.get(principalId) });
}

export async function publishCatalog(catalog: Countersign): Promise<void> {
  for (const { name, owner } of services)
    await catalog.putContext(`service:${name}`, { owners: [`${owner}@example.com`] });
}

/** The pipeline proposes for Dana, who started it. */
export function proposeDeployment(
  pipeline: Countersign,
  service: string,
  commit: string,
): Promise<Review> {
  return pipeline.propose({
    id: `${service}-${commit}`,
    operation: "deploy",
    target: `${service}@${commit}`,
    payload: { strategy: "rolling" },
    onBehalfOf: "dana",
  });
}
