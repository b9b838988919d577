import { hashJson, toCanonicalJson } from "../digest.ts";
import { findRejectionStage, listCarriedApprovals, listRejections } from "../policy/carry.ts";
import { findForbiddenEdit } from "../policy/editable-fields.ts";
import type { EventOfType } from "../review/events.ts";
import { type Packet, type PacketOutline, readAssignment } from "../review/packet.ts";
import { isFinal, type ReviewState } from "../review/state.ts";
import { canAcceptDecisions } from "./decision-checks.ts";
import type { Replay } from "./replay.ts";
import { checkRouting } from "./route-checks.ts";
import { assertRecord } from "./verification-error.ts";

export function checkChangeable({ attempt, status }: ReviewState): void {
  assertRecord(
    !attempt || attempt.status === "failed",
    `The approval was already claimed by operation ${attempt?.operationId} (status ${attempt?.status}).`,
  );
  assertRecord(!isFinal(status), `Review status ${status} is final.`);
}

export function checkRevision(replay: Replay, event: EventOfType<"proposed" | "revised">): void {
  const { state } = replay;
  if (event.type === "revised") {
    checkChangeable(state);
    assertRecord(
      event.basedOn === state.round.digest && event.revision === state.round.revision + 1,
      `Revision ${event.revision} has basedOn ${event.basedOn}; expected revision ${state.round.revision + 1} with basedOn ${state.round.digest}.`,
    );
    checkEditableFields(replay, event);
  }
  replay.pendingRevision = event;
}

function checkEditableFields({ state, evidence }: Replay, event: EventOfType<"revised">): void {
  const fields = state.round.policy.editableFields;
  if (!fields || [state.proposer, state.via].includes(event.principal)) return;
  const [before, after] = [state.round.draft, event.content].map((draft) =>
    evidence.getDraft(draft),
  );
  const pointer = before && after && findForbiddenEdit(fields, before, after);
  assertRecord(
    pointer === undefined,
    `Revision ${event.revision} by ${event.principal} changes ${pointer}, which is not in the policy's editableFields.`,
  );
}

export function checkRound(replay: Replay, event: EventOfType<"round-opened">): void {
  const { outline, digest, editors } = event;
  const { state, evidence, pendingRevision } = replay;
  const isFirstRound = pendingRevision?.type === "proposed";
  assertRecord(
    pendingRevision || canAcceptDecisions(replay),
    `Round ${outline.round} opens without a revision, but the previous round was closed.`,
  );
  const expected = pendingRevision
    ? {
        draft: pendingRevision.content,
        revision: isFirstRound ? 1 : pendingRevision.revision,
        author:
          pendingRevision.principal === state.via ? state.proposer : pendingRevision.principal,
      }
    : state.round;
  const expectedRound = isFirstRound ? 1 : state.round.round + 1;
  assertRecord(
    outline.round === expectedRound &&
      outline.draft === expected.draft &&
      outline.revision === expected.revision &&
      outline.author === expected.author,
    `Outline has round ${outline.round}, revision ${outline.revision}, author ${outline.author} and draft ${outline.draft}; expected ${expectedRound}, ${expected.revision}, ${expected.author} and ${expected.draft}.`,
  );

  const { action = outline } = evidence.getDraft(outline.draft) ?? {};
  assertRecord(
    action.operation === outline.operation &&
      action.notBefore === outline.notBefore &&
      action.notAfter === outline.notAfter,
    `Outline has operation ${outline.operation}, notBefore ${outline.notBefore ?? "none"} and notAfter ${outline.notAfter ?? "none"}; expected the action's ${action.operation}, ${action.notBefore ?? "none"} and ${action.notAfter ?? "none"}.`,
  );
  const packet = evidence.getPacket(state.proposer, outline);
  assertRecord(
    !packet || hashJson(packet) === digest,
    `The packet does not hash to the round's digest ${digest}.`,
  );

  checkRouting(replay, event, packet);
  if (editors && !isFirstRound) checkEditors(replay, outline, editors);
  replay.pendingRevision = undefined;
  if (!pendingRevision) replay.carriableRejections = listRejections(state.round);
  if (!isFirstRound) replay.carriableApprovals = listCarriableApprovals(replay, outline, packet);
}

/** The author of changed content is an editor, and unchanged content keeps its editors. */
function checkEditors(
  { state, evidence }: Replay,
  outline: PacketOutline,
  editors: string[],
): void {
  const [before, after] = [state.round, outline].map(({ draft }) => evidence.getDraft(draft));
  if (!before || !after) return;
  const isEdited =
    toCanonicalJson([before.action, before.contexts]) !==
    toCanonicalJson([after.action, after.contexts]);
  const expectedEditors = isEdited ? [outline.author] : (state.round.editors ?? []);
  const missingEditor = expectedEditors.find((editor) => !editors.includes(editor));
  assertRecord(!missingEditor, `Field editors of round ${outline.round} omits ${missingEditor}.`);
}

function listCarriableApprovals(
  { state, evidence }: Replay,
  after: PacketOutline,
  packet: Packet | null,
): Replay["carriableApprovals"] {
  const before = state.round;
  const { carry } = after.policy;
  if (!carry || before.attempts > 0 || state.status === "expired") return [];
  const [draftBefore, draftAfter] = [before, after].map(({ draft }) => evidence.getDraft(draft));
  // A draft was erased, so the change is unknown: any approval of the previous round may qualify.
  if (!draftBefore || !draftAfter) {
    return before.decisions
      .filter(({ verdict }) => verdict === "approve")
      .map((decision) => ({ decision, rule: carry === "latest-change" ? carry : "scope" }));
  }
  const packetBefore = evidence.getPacket(state.proposer, before);
  const serializeFacts = (source: Packet | null, key: string): string =>
    toCanonicalJson(
      source?.contexts.filter((context) => context.key === key).map(({ facts }) => facts) ?? [],
    );
  const changedFacts = before.contexts
    .filter(({ key, revision, fields }) =>
      fields
        ? packet &&
          packetBefore &&
          serializeFacts(packet, key) !== serializeFacts(packetBefore, key)
        : after.contexts.some((context) => context.key === key && context.revision !== revision),
    )
    .map(({ key }) => key);
  return listCarriedApprovals({
    before,
    draftBefore,
    after: { ...after, ...readAssignment(after, evidence.getContent) },
    draftAfter,
    changedFacts,
  });
}

export function consumeCarriedApproval(
  replay: Replay,
  { decision, rule }: EventOfType<"approval-carried">,
): void {
  const index = replay.carriableApprovals.findIndex(
    (candidate) =>
      candidate.rule === rule &&
      toCanonicalJson({ ...candidate.decision, carried: undefined }) === toCanonicalJson(decision),
  );
  assertRecord(
    index >= 0,
    `The policy does not carry this approval by ${decision.principal} forward.`,
  );
  replay.carriableApprovals.splice(index, 1);
}

export function consumeCarriedRejection(
  replay: Replay,
  { decision }: EventOfType<"rejection-carried">,
): void {
  const { carriableRejections, state } = replay;
  const index = carriableRejections.findIndex(
    (rejection) =>
      toCanonicalJson({
        ...rejection,
        stage: findRejectionStage(state.round.policy, rejection),
      }) === toCanonicalJson(decision),
  );
  assertRecord(index >= 0, `The previous round has no such rejection by ${decision.principal}.`);
  carriableRejections.splice(index, 1);
}
