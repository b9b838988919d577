import { useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, useRef, useState } from "react";
import type { Delegation, Review } from "../../client/index.ts";
import { countersign, queryClient, refreshReviews } from "../api.ts";
import { showDialog } from "../components/dialog.ts";
import { RequestError } from "../components/feedback.tsx";
import { useWording } from "../components/person.tsx";
import { LocalTime } from "../components/time.tsx";
import { isOperator, useIdentity } from "../shell/identity.ts";
import { DelegationForm } from "./delegation-form.tsx";

/** Opens the viewer's delegations. With `review`, a new one covers only that review. */
export function DelegationButton({ review }: { review?: Review }): ReactNode {
  const { principal, allowsDelegation } = useIdentity();
  const dialogRef = useRef<HTMLDialogElement>(null);
  const [isOpen, setOpen] = useState(false);
  const hasOwnSeat = !review || review.you.seats.some(({ delegator }) => !delegator);
  const awaitedIds = review?.explanation.missing.flatMap(({ candidates }) => candidates) ?? [];
  const delegatorIds = new Set([
    ...(hasOwnSeat && principal.kind === "human" && !principal.administrator ? [principal.id] : []),
    ...(isOperator(principal) ? awaitedIds : []),
  ]);
  const isAllowed = review ? review.packet?.policy.delegateRoles : allowsDelegation;
  if (!isAllowed || delegatorIds.size === 0) return null;
  const title = review ? "Delegate this review" : "Delegations";
  return (
    <>
      <button
        type="button"
        onClick={() => {
          setOpen(true);
          showDialog(dialogRef.current);
        }}
      >
        Delegate…
      </button>
      <dialog
        ref={dialogRef}
        className="card delegation-dialog"
        aria-label={title}
        onClose={() => setOpen(false)}
      >
        <div className="card-head">
          <h2>{title}</h2>
        </div>
        {isOpen && (
          <div className="card-body stack">
            <DelegationForm
              review={review}
              delegatorIds={[...delegatorIds]}
              onChange={() => refreshDelegations(review)}
              close={() => dialogRef.current?.close()}
            />
            <DelegationList review={review} />
          </div>
        )}
      </dialog>
    </>
  );
}

async function refreshDelegations(review: Review | undefined): Promise<void> {
  await Promise.all([
    queryClient.invalidateQueries({ queryKey: ["delegations"] }),
    refreshReviews(review ? [review.id] : []),
  ]);
}

function DelegationList({ review }: { review?: Review }): ReactNode {
  const { data } = useQuery({ queryKey: ["delegations"], queryFn: () => countersign.me() });
  const delegations = (data?.principal.delegations ?? []).filter(
    (delegation) =>
      Date.parse(delegation.until) > Date.now() &&
      (!review || (delegation.review ?? review.id) === review.id),
  );
  if (delegations.length === 0) return null;
  return (
    <>
      <ul className="delegations stack compact" aria-label="Your delegations">
        {delegations.map((delegation) => (
          <DelegationItem key={delegation.id} delegation={delegation} review={review} />
        ))}
      </ul>
      <p className="caption">Revoking also voids its approvals of actions that have not run yet.</p>
    </>
  );
}

function DelegationItem({
  delegation: { id, delegator, delegate, from, until, review: reviewId },
  review,
}: {
  delegation: Delegation;
  review?: Review;
}): ReactNode {
  const { formatPerson } = useWording(review?.names);
  const revocation = useMutation({
    mutationFn: () => countersign.deleteDelegation(id),
    onSettled: () => refreshDelegations(review),
  });
  return (
    <li>
      <span>
        From <b>{formatPerson(delegator)}</b> to <b>{formatPerson(delegate)}</b>
        {reviewId && `, on ${reviewId}`}
        <span className="caption">
          {from && (
            <>
              <LocalTime at={from} />{" "}
            </>
          )}
          until <LocalTime at={until} />
        </span>
        <RequestError error={revocation.error} />
      </span>
      <button type="button" disabled={revocation.isPending} onClick={() => revocation.mutate()}>
        Revoke
      </button>
    </li>
  );
}
