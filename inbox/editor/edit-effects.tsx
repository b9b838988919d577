import type { ReactNode } from "react";
import type { RevisionPreview, Seat } from "../../client/index.ts";
import { Notice } from "../components/feedback.tsx";
import { useWording } from "../components/person.tsx";
import type { ReviewWithPacket } from "../review/types.ts";

interface EditEffectsProps {
  review: ReviewWithPacket;
  preview: RevisionPreview | undefined;
  /** The seat that "Save and approve" would fill. */
  approvingSeat: Seat | undefined;
}

/** What saving would do, said before the click. */
export function EditEffects({ review, preview, approvingSeat }: EditEffectsProps): ReactNode {
  const { formatSentence } = useWording(review.names);
  const roles = [...new Set(preview?.missing.flatMap(({ roles }) => roles))].join(" and ");
  return (
    <>
      {preview && !preview.isReadable && (
        <Notice tone="warning" role="status">
          This edit sends the review to other reviewers{roles && ` (${roles})`}. After you save, you
          will no longer see it.
        </Notice>
      )}
      {preview?.warnings.map((warning) => (
        <Notice key={warning} tone="warning" role="status">
          <b>If you save:</b> {formatSentence(warning)}
        </Notice>
      ))}
      <p className="caption">
        {preview?.isReadable &&
          preview.policy !== review.packet.policy.name &&
          `With this edit, the policy ${preview.policy} applies. `}
        {describeSaving(preview, approvingSeat)}
      </p>
    </>
  );
}

function describeSaving(preview: RevisionPreview | undefined, seat: Seat | undefined): string {
  if (preview?.status === "approved")
    return "This edit needs no further approval. Saving sets off the edited action.";
  if (seat?.isLast)
    return `Yours, as ${seat.role}, is the last approval needed: “Save and approve” sets off the edited action.`;
  if (seat)
    return `“Save and approve” approves your edit as ${seat.role}. Others must approve it too.`;
  const restriction = preview?.seats.find(({ whyNotApprove }) => whyNotApprove)
    ? " You cannot approve it yourself."
    : "";
  return `Saving opens a new round for the reviewers, and approves nothing.${restriction}`;
}
