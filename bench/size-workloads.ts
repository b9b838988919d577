import { randomUUID } from "node:crypto";
import type { Review } from "countersign";
import type { CountersignInstance } from "./countersign.ts";
import { generatePayload } from "./implementation.ts";
import { runConcurrently } from "./statistics.ts";

export type Request = () => Promise<unknown>;

/** Fills the ledger for 1 or 10 times the usual size, and returns the request to measure. */
type Workload = (instance: CountersignInstance, scale: number) => Promise<Request>;

export function proposeReview({ proposer }: CountersignInstance, fields: object): Promise<Review> {
  const id = randomUUID();
  return proposer.propose({ id, operation: "publish", target: id, payload: {}, ...fields });
}

/** Proposes a payload of `sizeBytes`. Returns the review's ID, and a request that revises its title. */
async function prepareRetitling(
  instance: CountersignInstance,
  sizeBytes: number,
): Promise<{ id: string; reviseTitle: Request }> {
  let { id, digest } = await proposeReview(instance, { payload: generatePayload(sizeBytes) });
  const reviseTitle = async (): Promise<void> => {
    ({ digest } = await instance.proposer.revise(id, { digest, title: randomUUID() }));
  };
  return { id, reviseTitle };
}

async function proposeWithComments(instance: CountersignInstance, count: number): Promise<string> {
  const { id } = await proposeReview(instance, {});
  await runConcurrently(1, count, () => instance.facts.comment(id, { text: "word ".repeat(200) }));
  return id;
}

function proposeOnOneField(instance: CountersignInstance, key: string): Promise<Review> {
  return proposeReview(instance, { contexts: [{ key, reason: "The room.", fields: ["/room"] }] });
}

export const workloads: Record<string, Workload> = {
  "Propose: 100 KB → 1 MB": async (instance, scale) => {
    const payload = generatePayload(scale * 100_000);
    return () => proposeReview(instance, { payload });
  },
  "Revise the title: a payload of 100 KB → 1 MB": async (instance, scale) =>
    (await prepareRetitling(instance, scale * 100_000)).reviseTitle,
  "List: 20 → 200 reviews": async (instance, scale) => {
    const payload = generatePayload(1024);
    await runConcurrently(4, scale * 20, () => proposeReview(instance, { payload }));
    return () => instance.facts.list({ limit: 200 });
  },
  "List 100 reviews, each on one field of its own context: 95 → 950 KB": async (
    instance,
    scale,
  ) => {
    const facts = { room: "East", ...generatePayload(scale * 95_000) };
    await runConcurrently(2, 100, async (index) => {
      await instance.admin.putContext(`schedule:${index}`, facts);
      await proposeOnOneField(instance, `schedule:${index}`);
    });
    return () => instance.facts.list({ limit: 100 });
  },
  "List, for a reader of 50 → 500 operations": async (instance, scale) => {
    const names = Array.from({ length: scale * 50 }, (_, index) => `tool.${index}`);
    await instance.admin.admin.applyConfiguration({
      policies: { listing: { rule: "first", roles: ["facts"] } },
      destinations: { agent: { type: "caller" } },
      operations: Object.fromEntries(
        [...names, "publish"].map((name) => [name, { policy: "listing", destination: "agent" }]),
      ),
    });
    await instance.admin.admin.putPrincipal("copy", { kind: "human", reads: ["tool.*"] });
    await runConcurrently(4, 50, (index) => proposeReview(instance, { operation: names[index] }));
    return () => instance.copy.list({ brief: true });
  },
  "Read a review on one field of a context: 200 → 2,000 writes since": async (instance, scale) => {
    const { id } = await proposeOnOneField(instance, "schedule:main");
    await runConcurrently(1, scale * 200, (index) =>
      instance.admin.putContext("schedule:main", { room: "East", seats: { [index]: "taken" } }),
    );
    return () => instance.facts.get(id);
  },
  "Timeline: 100 → 1,000 comments": async (instance, scale) => {
    const id = await proposeWithComments(instance, scale * 100);
    return () => instance.facts.timeline(id, { limit: 1000 });
  },
  "Record: 100 → 1,000 comments": async (instance, scale) => {
    const id = await proposeWithComments(instance, scale * 100);
    return () => instance.facts.record(id);
  },
  "Record: 3 → 30 revisions of 1 MB": async (instance, scale) => {
    const { id, reviseTitle } = await prepareRetitling(instance, 1_000_000);
    await runConcurrently(1, scale * 3 - 1, reviseTitle);
    return () => instance.facts.record(id);
  },
};

export function nestValue(value: unknown, depth: number): unknown {
  return depth === 0 ? value : { level: nestValue(value, depth - 1) };
}

/** Returns a request past each limit, by the limit's description. */
export async function prepareRefusals(
  instance: CountersignInstance,
): Promise<Record<string, Request>> {
  const { id, reviseTitle } = await prepareRetitling(instance, 1_000_000);
  await runConcurrently(1, 33, reviseTitle);
  const createProposal =
    (fields: object): Request =>
    () =>
      proposeReview(instance, fields);
  const lines = generatePayload(1_000_000);
  return {
    "A body of 10 MB": createProposal({ payload: generatePayload(10_000_000) }),
    "A payload of 1 MB, 640 levels deep": createProposal({ payload: nestValue(lines, 640) }),
    "A title of 1,000,000 characters": createProposal({ title: "x".repeat(1_000_000) }),
    "50,000 labels": createProposal({
      labels: Object.fromEntries(Array.from({ length: 50_000 }, (_, index) => [`k${index}`, ""])),
    }),
    "300,000 empty attachments": createProposal({ attachments: Array(300_000).fill({}) }),
    "A revision of a full record": reviseTitle,
    "A comment on a full record": () => instance.facts.comment(id, { text: "One more." }),
  };
}
