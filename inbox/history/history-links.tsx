import type { ReactNode } from "react";
import type { Review } from "../../client/index.ts";
import { listStandingDecisions } from "../../domain/presentation/deciders.ts";
import { mayReadHistory, useIdentity } from "../shell/identity.ts";
import { Link } from "../shell/router.tsx";

/** For an auditor: the roles at the review's last decision, and the configuration at its round's start. */
export function HistoryLinks({ review }: { review: Review }): ReactNode {
  if (!mayReadHistory(useIdentity().principal)) return null;
  const at = listStandingDecisions(review).at(-1)?.decidedAt ?? review.openedAt;
  return (
    <div className="toolbar">
      <Link className="button" href={`/history/roles?${new URLSearchParams({ at })}`}>
        Roles at the time
      </Link>
      <Link
        className="button"
        href={`/history/configuration?${new URLSearchParams({ at: review.openedAt })}`}
      >
        Rules at the time
      </Link>
    </div>
  );
}
