import type { Decision, Revision } from "../../domain/api/requests.ts";
import type { RevisionPreview } from "../../domain/api/review.ts";
import { mayReadReview, resolveActor } from "../../domain/policy/access.ts";
import { formatReason } from "../../domain/presentation/reasons.ts";
import { Problem } from "../../domain/problem.ts";
import type { Ledger } from "../ledger.ts";
import { findIdenticalActions } from "../search/identical-actions.ts";
import { runInTransaction } from "./command-transactions.ts";
import { loadReviewView } from "./queries.ts";
import type { CommittedCommand } from "./unit-of-work.ts";

const forbiddenHint =
  " Edit and approve needs editorMayApprove, and a role that is not delegated, in the edited action's policy.";

/** Revises the review to `payload` and approves the resulting digest. Both commit, or neither does. */
export function editAndApprove(
  ledger: Ledger,
  reviewId: string,
  sender: string,
  { payload, ...decision }: Decision,
): Promise<CommittedCommand> {
  const { id, digest, role, verdict, onBehalfOf } = decision;
  if (verdict !== "approve")
    throw new Problem("invalid", `/payload: requires the verdict approve; got ${verdict}.`);
  return runInTransaction(ledger, async (unit) => {
    const revised = await unit.executeCommand(reviewId, {
      type: "revise",
      sender,
      // No request's ID contains a space, so this idempotency key is distinct from a revision's.
      body: { id: `decision ${id}`, digest, payload, onBehalfOf },
      approvingRole: role,
    });
    try {
      const body = { ...decision, digest: revised.digest as string };
      const decided = await unit.executeCommand(reviewId, { type: "decide", sender, body });
      const { refusal, notCounted } = decided;
      const reason = refusal?.reason ?? notCounted;
      if (reason) throw new Problem(refusal?.code ?? "forbidden", formatReason(reason));
      return decided;
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      const hint = error.code === "forbidden" ? forbiddenHint : "";
      throw new Problem(error.code, `${error.message} The edit was not saved.${hint}`);
    }
  });
}

/** Carries a command's result out of the transaction that it rolls back. */
class Rollback extends Error {
  readonly result: CommittedCommand;

  constructor(result: CommittedCommand) {
    super("The preview's transaction is rolled back.");
    this.result = result;
  }
}

/** Runs the revision and rolls it back. It throws whatever the revision itself would. */
export async function previewRevision(
  ledger: Ledger,
  reviewId: string,
  sender: string,
  body: Revision,
): Promise<RevisionPreview> {
  const revised = await runInTransaction<never>(ledger, async (unit) => {
    throw new Rollback(await unit.executeCommand(reviewId, { type: "revise", sender, body }));
  }).catch((error) => (error instanceof Rollback ? error.result : Promise.reject(error)));
  const { state, inputs } = revised;
  const { person } = resolveActor(inputs, sender, body.onBehalfOf);
  const view = await loadReviewView(ledger, person, revised, { brief: true, base: inputs });
  // A preview leaves no record, so it must not confirm a guess at a review that `person` cannot read.
  const identicalActions = (await findIdenticalActions(ledger.db, state, person)).filter(
    ({ review }) => review !== undefined,
  );
  return {
    policy: state.round.policy.name,
    status: view.status,
    isReadable: mayReadReview(state, person),
    seats: view.you.seats,
    missing: view.explanation.missing,
    warnings: [
      ...view.explanation.warnings,
      ...identicalActions.map((reason) => formatReason(reason)),
    ],
  };
}
