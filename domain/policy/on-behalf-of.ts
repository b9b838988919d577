import type { OperationDefinition } from "../config/operation.ts";
import type { Principal } from "../principal.ts";
import { Problem } from "../problem.ts";

/** Under `requireOnBehalfOf` the proposer is a person, so that the rules about proposers bind one. */
export function assertProposedForPerson(
  { requireOnBehalfOf }: OperationDefinition,
  operationName: string,
  proposer: Principal,
): void {
  if (!requireOnBehalfOf || proposer.kind === "human") return;
  throw new Problem(
    "invalid",
    `/onBehalfOf: ${operationName} must be proposed for a person, and the kind of ${proposer.id} is ${proposer.kind}.`,
  );
}
