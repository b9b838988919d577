import { evaluatePreconditions, PreconditionValues } from "../execution/preconditions.ts";
import { buildFactsScope } from "../policy/trusted-facts.ts";
import type { EventOfType } from "../review/events.ts";
import type { Replay } from "./replay.ts";
import { assertRecord, validateShape } from "./verification-error.ts";

/** Evaluates the packet's preconditions again, on the values that the send recorded. */
export function checkSendPreconditions(
  { state, evidence }: Replay,
  { sendId, content }: EventOfType<"send-started">,
): void {
  const { round } = state;
  if (!round.preconditions) return;
  assertRecord(content, `Send ${sendId} has no content; expected the values of its preconditions.`);
  const stored = evidence.getContent(content);
  const packet = evidence.getPacket(state.proposer, round);
  if (stored === undefined || !packet) return;
  const values = validateShape(PreconditionValues, stored, "content");
  round.preconditions.forEach(({ key }, index) => {
    const seenKey = values.contexts[index]?.key;
    assertRecord(
      seenKey === key,
      `Send ${sendId} recorded the context ${seenKey ?? "none"}; expected ${key}.`,
    );
  });
  const { payload, target } = packet.action;
  const scope = { payload, target, ...buildFactsScope(packet.contexts) };
  const unmet = evaluatePreconditions(state, values, scope).find(
    ({ status }) => status === "unmet",
  );
  assertRecord(
    !unmet,
    `Send ${sendId} started while the precondition ${unmet?.precondition.expression} was unmet: ${unmet?.cause ?? "it was false"}.`,
  );
}
