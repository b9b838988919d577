import { listAddresses, type Principal } from "../../domain/principal.ts";
import type { Queries } from "../database/tables.ts";
import { requestFanOut } from "../reviews/fan-outs.ts";
import { buildWatchTag } from "../search/tags.ts";

/** Wakes the reviews with an assignment that this principal is, or was, a candidate for. */
export async function requestAssigneeFanOuts(
  transaction: Queries,
  before: Principal | undefined,
  after: Principal,
): Promise<void> {
  const subjects = [before ?? after, after].flatMap((principal) => [
    ...[principal.id, ...principal.aliases].map((name) => `alias/${name}`),
    ...listAddresses(principal).map((address) => `address/${address}`),
    ...principal.roles.map((role) => `role/${role}`),
  ]);
  const watched = await transaction
    .selectFrom("tags")
    .select("tag")
    .distinct()
    .where("tag", "in", [...new Set(subjects)].map(buildWatchTag))
    .orderBy("tag")
    .execute();
  for (const { tag } of watched)
    await requestFanOut(transaction, tag.slice(buildWatchTag("").length));
}
