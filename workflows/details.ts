import type { Progress, ProgressDecision } from "./messages.ts";

const maxSentenceLength = 600;

/** The current details that Temporal UI shows, in Markdown. */
export function formatDetails(review: Progress, runNote?: string): string {
  const { round, revision, status, execution, next, need, unheldRoles = [], link } = review;
  const timer = next.step === "wait" ? next.timer : undefined;
  const situation = [
    review.summary,
    need && `It is on the operators' work list (${need.kind}).`,
    need?.why,
    unheldRoles.length > 0 && `Nobody holds the role ${unheldRoles.join(" or ")}.`,
    timer?.at && `It waits until ${timer.reason}, at ${timer.at}.`,
  ];
  const origin = [
    review.proposer && `Proposed by ${review.proposer}.`,
    review.openedBecause && `Round ${round} opened because ${review.openedBecause}.`,
    review.operationId && `The operation ID is ${review.operationId}.`,
  ];
  return [
    runNote && `**${runNote}**`,
    `**${status}**, execution **${execution}** (round ${round}, revision ${revision})${review.asOf ? `, as of ${escapeMarkup(review.asOf)}` : ""}`,
    formatSentences(situation),
    formatSentences(origin),
    review.decisions?.map((decision) => `- ${escapeMarkup(formatDecision(decision))}`).join("\n"),
    link && `[Open the review](${link})`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

function formatDecision(decision: ProgressDecision): string {
  const { principal, via, delegator, role, verdict, round, counted, code } = decision;
  const actor = `${principal}${delegator ? ` for ${delegator}` : ""}${via ? ` via ${via}` : ""}`;
  return `${actor} (${role}): ${verdict} in round ${round}, ${counted ? "counted" : `not counted (${code})`}`;
}

function formatSentences(sentences: (string | false | undefined)[]): string {
  return sentences
    .flatMap((sentence) => (sentence ? escapeMarkup(sentence.slice(0, maxSentenceLength)) : []))
    .join(" ");
}

/** Temporal UI renders Markdown and HTML unescaped. */
function escapeMarkup(text: string): string {
  return text.replace(/[^A-Za-z0-9 ,()]/gu, (character) => `&#${character.codePointAt(0)};`);
}
