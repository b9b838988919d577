import { parseTarget } from "./target-pattern.ts";
import type { Action, Facts, ModelState, Proposer } from "./types.ts";

export interface Scope {
  payload: Action["payload"];
  targetParts: Record<string, string>;
  proposer: { id: string; manager?: string };
  /** By context name. Untrusted facts are undefined, so that reading a field of them throws. */
  facts: Record<string, Facts>;
}

function requireNumber(value: unknown) {
  if (typeof value !== "number") throw new TypeError(`Expected a number; got ${value}.`);
  return value;
}

function requireBoolean(value: unknown) {
  if (typeof value !== "boolean") throw new TypeError(`Expected a boolean; got ${value}.`);
  return value;
}

/** Each CEL expression of the simulation, with its meaning. The model does not parse CEL. */
const expressions: Record<string, (scope: Scope) => unknown> = {
  "payload.amount": ({ payload }) => requireNumber(payload.amount),
  "payload.amount <= 500": ({ payload }) => requireNumber(payload.amount) <= 500,
  "payload.amount + facts.facts.room > 502": ({ payload, facts }) =>
    requireNumber(payload.amount) + requireNumber(facts.facts.room) > 502,
  'targetParts.service == "b"': ({ targetParts }) => targetParts.service === "b",
  "facts.facts.time == 1": ({ facts }) => facts.facts.time === 1,
  "facts.facts.time != 2": ({ facts }) => facts.facts.time !== 2,
  "facts.facts.owners": ({ facts }) => facts.facts.owners,
  "facts.facts.authors": ({ facts }) => facts.facts.authors,
  "proposer.id": ({ proposer }) => proposer.id,
  "proposer.manager": ({ proposer }) => proposer.manager,
  "!facts.freeze.active": ({ facts }) => !requireBoolean(facts.freeze.active),
  "facts.live.room != 1": ({ facts }) => requireNumber(facts.live.room) !== 1,
};

/** Returns undefined if the expression fails. */
export function evaluateExpression(source: string, scope: Scope) {
  const evaluate = expressions[source];
  if (!evaluate) throw new Error(`The model has no meaning for the expression ${source}.`);
  try {
    return evaluate(scope);
  } catch {
    return undefined;
  }
}

/** Whether only the proposer, or the service that relayed for it, wrote the current facts. */
export const isSelfWritten = (model: ModelState, { proposer, via }: Proposer, key: string) =>
  model.getContext(key).writers?.every((writer) => writer === proposer || writer === via) ?? false;

/** `contextKeys` are the contexts that the configuration names. */
export function buildScope(
  model: ModelState,
  origin: Proposer,
  { operation, target, payload }: Action,
  contextKeys: string[],
): Scope {
  const { proposer: id } = origin;
  const { targetPattern } = model.configuration.operations[operation] ?? {};
  const trustedKeys = contextKeys.filter((key) => !isSelfWritten(model, origin, key));
  return {
    payload,
    targetParts: parseTarget(targetPattern, target) ?? {},
    proposer: { id, manager: model.entries.get(id)?.manager },
    facts: Object.fromEntries(
      trustedKeys.map((key) => [key.split(":")[0], model.getContext(key).facts]),
    ),
  };
}
