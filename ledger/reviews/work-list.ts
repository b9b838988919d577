import { sql } from "kysely";
import {
  TaskKind,
  type WorkItem,
  type WorkList,
  type WorkListQuery,
} from "../../domain/api/work-list.ts";
import { findOperatorNeed } from "../../domain/execution/operator-need.ts";
import { assertAllowed, mayOperateReview } from "../../domain/policy/access.ts";
import {
  buildOperatorTask,
  type LatestObservations,
  type RecordedObservation,
} from "../../domain/presentation/operator-task.ts";
import { hasPermission, type Principal } from "../../domain/principal.ts";
import { ReviewChange } from "../../domain/review/change.ts";
import { applyReviewClock } from "../../domain/review/clock.ts";
import { refreshReview } from "../../domain/review/commands/refresh.ts";
import type { EventOfType } from "../../domain/review/events.ts";
import { getConfigurationHead } from "../../domain/review/inputs.ts";
import { decodeReviewState } from "../../domain/review/snapshot.ts";
import type { ReviewState } from "../../domain/review/state.ts";
import { getReviewChain, readContents } from "../database/chains.ts";
import type { Ledger } from "../ledger.ts";
import { attachNames } from "../principals/names.ts";
import { buildTagCondition } from "../search/tag-queries.ts";
import { buildNeedTag } from "../search/tags.ts";
import { loadReviewInputs } from "./input-loader.ts";
import type { StoredReview } from "./persistence.ts";
import { loadReviewView, readVisibleState } from "./queries.ts";

/** Only a changed result is recorded, so a send's own result is among the latest few. */
const maxObservationCount = 50;

/** The reviews that need `viewer` as their operator. It reads only their tags, whatever the ledger's size. */
export async function readWorkList(
  ledger: Ledger,
  viewer: Principal,
  { kind, after, limit }: WorkListQuery,
): Promise<WorkList> {
  const { db, engine } = ledger;
  const operations = getConfigurationHead(await loadReviewInputs(ledger, [])).operations.filter(
    (operation) => hasPermission(viewer, "operates", operation),
  );
  const selectTagged = (kinds: TaskKind[]) => {
    const tags = kinds.flatMap((kind) => operations.map((name) => buildNeedTag(kind, name)));
    return db.selectFrom("tags").where(sql<boolean>`tag ${buildTagCondition(engine, tags)}`);
  };

  const counts = {} as WorkList["counts"];
  for (const kind of TaskKind.options) {
    const query = selectTagged([kind]).select(db.fn.countAll<number>().as("count"));
    counts[kind] = (await query.executeTakeFirstOrThrow()).count;
  }
  const page = selectTagged(kind ? [kind] : TaskKind.options)
    .select("review")
    .where("review", ">", Number(after ?? 0))
    .orderBy("review")
    .limit(limit + 1);
  const rows = await db
    .selectFrom("reviews")
    .select(["number", "seq", "snapshot"])
    .where("number", "in", page)
    .orderBy("number")
    .execute();

  const items: WorkList["items"] = [];
  for (const { seq, snapshot } of rows.slice(0, limit)) {
    const { review, task } = await loadWorkItem(ledger, viewer, {
      seq,
      ...decodeReviewState(snapshot),
    });
    // The tag outlives a block until the review's workflow has run.
    if (task) items.push({ review, task });
  }
  const next = rows.length > limit ? String(rows[limit - 1]?.number) : null;
  return { counts, items, next, operations };
}

export async function readWorkItem(
  ledger: Ledger,
  viewer: Principal,
  id: string,
): Promise<WorkItem> {
  const stored = await readVisibleState(ledger, viewer, id);
  assertAllowed(
    mayOperateReview(stored.state, viewer),
    `${viewer.id} is not an operator of this review.`,
  );
  return loadWorkItem(ledger, viewer, stored);
}

async function loadWorkItem(
  ledger: Ledger,
  viewer: Principal,
  stored: StoredReview,
): Promise<WorkItem> {
  const base = await loadReviewInputs(ledger, [{ snapshot: stored }]);
  const view = await loadReviewView(ledger, viewer, stored, { brief: true, base });
  const [review = view] = await attachNames(ledger, [view]);
  const inputs = applyReviewClock(stored, base);
  const snapshot = new ReviewChange(stored, inputs);
  refreshReview(snapshot, { isRead: true });
  const need = findOperatorNeed(snapshot, inputs);
  if (!need) return { review };
  const observations = await readLatestObservations(ledger, snapshot.state);
  return { review, task: buildOperatorTask(snapshot, need, observations, inputs) };
}

async function readLatestObservations(
  { db }: Ledger,
  { id, attempt }: ReviewState,
): Promise<LatestObservations> {
  if (!attempt) return {};
  const rows = await db
    .selectFrom("events")
    .select(["event", "at"])
    .where("chain", "=", getReviewChain(id))
    .where("type", "=", "observed")
    .orderBy("seq", "desc")
    .limit(maxObservationCount)
    .execute();
  const events = rows
    .map(({ event, at }): EventOfType<"observed"> & { at: string } => ({
      ...JSON.parse(event),
      at,
    }))
    .filter(({ operationId }) => operationId === attempt.operationId);
  const readLatest = async (isSend: boolean): Promise<RecordedObservation | undefined> => {
    const event = events.find(
      ({ source }) => isSend === (source === "send" || source === "claimant"),
    );
    if (!event?.content) return event;
    return {
      ...event,
      evidence: (await readContents(db, [event.content])).get(event.content)?.value,
    };
  };
  return { send: await readLatest(true), lookup: await readLatest(false) };
}
