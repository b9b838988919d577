import type { Countersign, Timeline } from "../client/index.ts";

/** Fetches every page of the timeline of review `id`. */
export async function fetchTimelineEvents(
  client: Countersign,
  id: string,
): Promise<Timeline["events"]> {
  const events: Timeline["events"] = [];
  let after: string | undefined;
  do {
    const page = await client.timeline(id, { after, limit: 1000 });
    events.push(...page.events);
    after = page.next ?? undefined;
  } while (after);
  return events;
}
