import { hash } from "node:crypto";
import type { Countersign, ReviewFilter } from "../../client/index.ts";
import type { Service } from "./service.ts";

export type ReviewSnapshot = Awaited<ReturnType<typeof readReviewSnapshot>>;

/** Reads everything that the API shows of one review. */
export async function readReviewSnapshot({ admin, getClient }: Service, id: string) {
  const review = await admin.get(id);
  const events = await readEvents(admin, id);
  const rounds = await Promise.all(
    Array.from({ length: review.round }, (_, index) => admin.round(id, index + 1)),
  );
  const receipts = await Promise.all(
    events.flatMap(({ event }) => (event.type === "decided" ? admin.decision(id, event.id) : [])),
  );
  const abilities: Record<string, unknown> = {};
  for (const principal of ["proposer", "facts-reviewer", "copy-reviewer", "operator"]) {
    abilities[principal] = await getClient(principal)
      .get(id)
      .then(
        ({ you }) => you,
        ({ code }) => code,
      );
  }
  return { review, abilities, rounds, receipts, events };
}

export async function readEvents(client: Countersign, id: string) {
  return (await client.timeline(id, { limit: 1000 })).events;
}

export async function listReviewIds(client: Countersign, filter: ReviewFilter): Promise<string[]> {
  return Array.fromAsync(client.listAll({ ...filter, brief: true }), ({ id }) => id);
}

/** Returns the cursor at the end of the event feed, and a digest of every position and hash. */
export async function summarizeFeed(client: Countersign) {
  const entries: string[] = [];
  for (let cursor = "0"; ;) {
    const { events, next, more } = await client.events({ after: cursor, limit: 1000 });
    entries.push(...events.map((entry) => `${entry.position} ${entry.hash}`));
    cursor = next;
    if (!more) return { cursor, digest: hash("sha256", entries.join("\n")) };
  }
}

/** Returns the text that `countersign export` writes for all reviews: one JSON value per line. */
export async function exportRecordStream(client: Countersign): Promise<string> {
  const values: object[] = [];
  let after: string | undefined;
  do {
    const page = await client.transport.request<any>("GET", "/v1/records", { query: { after } });
    values.push(page.manifest, ...page.records);
    after = page.manifest.next ?? undefined;
  } while (after);
  return values.map((value) => `${JSON.stringify(value)}\n`).join("");
}
