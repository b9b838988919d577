import type { ActionsBlock, Button, ModalView, PlainTextElement } from "@slack/web-api";
import { z } from "zod";
import type { Review, Seat } from "../../domain/api/review.ts";
import { Digest, Id } from "../../domain/values.ts";

/** The decision that a button or a modal makes. Slack returns it with the interaction. */
export const Control = z.object({
  review: Id,
  digest: Digest,
  /** The review's version when the button was drawn. It is part of the decision's idempotency key. */
  version: z.string(),
  role: Id,
  verdict: z.enum(["approve", "reject"]),
  /** The reviewer was told that this approval completes the policy. */
  isLast: z.boolean(),
  requiresReason: z.boolean(),
});
export type Control = z.infer<typeof Control>;

/** The block ID and the action ID of the modal's input. */
export const reasonInputId = "reason";

const labelByVerdict = { approve: "Approve", reject: "Reject" };
const maxButtonLabelLength = 75;

function buildPlainText(text: string): PlainTextElement {
  return { type: "plain_text", text, emoji: false };
}

export function buildButtons(review: Review, seat: Seat, offersApproval: boolean): ActionsBlock {
  const { id, digest, version, packet } = review;
  const { role, isLast } = seat;
  const verdicts = Control.shape.verdict.options.filter(
    (verdict) => seat.verdicts.includes(verdict) && (offersApproval || verdict !== "approve"),
  );
  const elements = verdicts.map((verdict): Button => {
    const requiresReason = packet?.policy.requireReason?.includes(verdict) ?? false;
    const control: Control = { review: id, digest, version, role, verdict, isLast, requiresReason };
    const label = `${labelByVerdict[verdict]} as ${role}`;
    return {
      type: "button",
      action_id: verdict,
      text: buildPlainText(label.slice(0, maxButtonLabelLength)),
      style: verdict === "approve" ? "primary" : "danger",
      value: JSON.stringify(control),
    };
  });
  return { type: "actions", elements };
}

/** Asks for a reason. It holds nothing of the review but its ID. */
export function buildModal(control: Control): ModalView {
  const { review, role, verdict, isLast, requiresReason } = control;
  const label = labelByVerdict[verdict];
  const consequence =
    verdict === "approve" && isLast ? " Yours is the last approval that the action needs." : "";
  return {
    type: "modal",
    title: buildPlainText(label),
    submit: buildPlainText(label),
    close: buildPlainText("Cancel"),
    private_metadata: JSON.stringify(control),
    blocks: [
      { type: "section", text: buildPlainText(`${label} ${review} as ${role}.${consequence}`) },
      {
        type: "input",
        block_id: reasonInputId,
        label: buildPlainText("Reason"),
        optional: !requiresReason,
        element: { type: "plain_text_input", action_id: reasonInputId, multiline: true },
      },
    ],
  };
}
