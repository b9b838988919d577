import type { Configuration } from "./configuration.ts";

/** Whether a proposal may name a workflow in `replyTo`. */
export function allowsAwaitedReviews({ nexus, operations }: Configuration): boolean {
  return Boolean(nexus) || Object.values(operations).some(({ replyTo }) => replyTo?.length);
}
