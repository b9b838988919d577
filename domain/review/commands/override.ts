import type { Override } from "../../api/requests.ts";
import { hashText } from "../../digest.ts";
import { requirePrincipal } from "../../policy/access.ts";
import { findMatchingNames } from "../../policy/assignment.ts";
import { assertAuthorized } from "../../policy/authorization.ts";
import { findOverrideRole } from "../../policy/override.ts";
import type { ReviewChange } from "../change.ts";

export function overrideRound(
  change: ReviewChange,
  sender: string,
  { id, digest, reason }: Override,
): undefined {
  assertAuthorized(change, { type: "override", digest }, sender);
  const { round } = change.state;
  const person = requirePrincipal(change.inputs, sender);
  change.appendEvent({
    type: "overridden",
    // The request's ID may also be a decision's, since idempotency keys are separate for each command.
    id: `override-${hashText(id).slice(-16)}`,
    principal: sender,
    digest,
    round: round.round,
    role: findOverrideRole(round, person) as string,
    grants: person.version,
    names: findMatchingNames(round, person),
    content: change.storeContent({ reason }),
  });
}
