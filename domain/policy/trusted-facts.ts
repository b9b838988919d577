import type { ContextHead } from "../api/context.ts";
import { toCanonicalJson } from "../digest.ts";
import type { ExpressionScope } from "../expressions/evaluation.ts";
import { nestFields } from "../pointers.ts";
import { getHead, type ReviewInputs } from "../review/inputs.ts";
import { type Packet, type PacketOutline, selectFacts } from "../review/packet.ts";
import { type Proposer, ProposerAttributes } from "./proposer.ts";

export type FactsScope = Required<Pick<ExpressionScope, "facts" | "factErrors">>;

export function getProposerAttributes(
  { proposer: id, via }: Proposer,
  inputs: ReviewInputs,
): ProposerAttributes {
  return ProposerAttributes.parse({ roles: [], ...getHead(inputs, "principal", id), id, via });
}

/** Whether the attributes that a round's expressions read, if any, differ from the current ones. */
export function differsFromProposer(
  recorded: ProposerAttributes | undefined,
  proposer: Proposer,
  inputs: ReviewInputs,
): boolean {
  return (
    recorded !== undefined &&
    toCanonicalJson(recorded) !== toCanonicalJson(getProposerAttributes(proposer, inputs))
  );
}

/** False for facts that a source returned, which have no `writers`. */
export function isWrittenOnlyBy(
  head: Pick<ContextHead, "writers"> | undefined,
  ids: (string | undefined)[],
): boolean {
  return Boolean(head?.writers?.every((id) => ids.includes(id)));
}

/** The writers of the current facts, if none of them is independent of the proposer. */
export function findSelfWriters(
  head: Pick<ContextHead, "writers"> | undefined,
  { proposer, via }: Proposer,
): string[] | undefined {
  return isWrittenOnlyBy(head, [proposer, via]) ? head?.writers : undefined;
}

export function describeSelfWrittenFacts(name: string): string {
  return `the proposer itself wrote facts.${name}, so they are not trusted`;
}

/** The `facts` of expressions, from a packet's contexts. The rules and the verifier share it. */
export function buildFactsScope(
  contexts: Pick<Packet["contexts"][number], "factName" | "selfWrittenBy" | "fields" | "facts">[],
): FactsScope {
  const scope: FactsScope = { facts: {}, factErrors: {} };
  for (const { factName, selfWrittenBy, fields, facts } of contexts) {
    if (factName === undefined) continue;
    if (selfWrittenBy) scope.factErrors[factName] = describeSelfWrittenFacts(factName);
    else scope.facts[factName] = fields ? nestFields(Object.entries(facts ?? {})) : facts;
  }
  return scope;
}

/** `buildFactsScope` for an outline's contexts. Those with a `factName` must have been loaded. */
export function loadFactsScope(
  contexts: PacketOutline["contexts"],
  inputs: ReviewInputs,
): FactsScope {
  return buildFactsScope(
    contexts
      .filter(({ factName }) => factName !== undefined)
      .map((context) => ({
        ...context,
        facts: selectFacts(inputs.contents.get(context.facts) ?? null, context.fields),
      })),
  );
}
