import { listAddresses, normalizeAddress, type Principal } from "../principal.ts";
import { getHead, type ReviewInputs, type Subject } from "../review/inputs.ts";
import type { Refusal } from "../review/reason.ts";

/** The heads that `resolvePrincipalId` reads for `name`. */
export function listNameSubjects(name: string | undefined): Subject[] {
  if (name === undefined) return [];
  const address = normalizeAddress(name);
  return address ? [`alias/${name}`, `address/${address}`] : [`alias/${name}`];
}

/** The IDs of every principal that `matchesName` accepts for `name`. */
export function listNamedIds(inputs: ReviewInputs, name: string): string[] {
  const address = normalizeAddress(name);
  const ownerIds = (address && getHead(inputs, "address", address)?.principals) || [];
  const aliasOwnerId = getHead(inputs, "alias", name)?.principal;
  return aliasOwnerId ? [aliasOwnerId, ...ownerIds] : ownerIds;
}

/** Matches `name` exactly as an ID or alias, or else in any case as one person's email address. */
export function resolvePrincipalId(inputs: Pick<ReviewInputs, "heads">, name: string): string {
  const address = normalizeAddress(name);
  const ownerIds = (address && getHead(inputs, "address", address)?.principals) || [];
  const soleOwnerId = ownerIds.length === 1 ? ownerIds[0] : undefined;
  return getHead(inputs, "alias", name)?.principal ?? soleOwnerId ?? name;
}

/**
 * Refuses `principal` if it shares an email address with another principal among `participantIds`,
 * since one person would then take part in a round as two.
 */
export function findDuplicatePersonRefusal(
  principal: Principal,
  participantIds: string[],
  inputs: ReviewInputs,
): Refusal | undefined {
  const addresses = listAddresses(principal);
  if (addresses.length === 0) return undefined;
  const duplicateId = participantIds.find((id) => {
    const other = id === principal.id ? undefined : getHead(inputs, "principal", id);
    return other && listAddresses(other).some((address) => addresses.includes(address));
  });
  if (duplicateId === undefined) return undefined;
  return {
    code: "forbidden",
    reason: `${principal.id} shares an email address with ${duplicateId}, who has already taken part in this round. They count as one person.`,
  };
}
