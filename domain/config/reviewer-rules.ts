import { z } from "zod";
import { Expression, Id } from "../values.ts";

const Roles = z.array(Id).min(1, "needs at least one role").max(50);

/** The keys of a policy that say who may decide, other than its roles. */
export const ReviewerRules = z.strictObject({
  assignees: z
    .record(Id, Expression)
    .optional()
    .describe(
      "By role, the people who alone hold it for one round; they need no grant. The expression gives an ID, an alias, an email address or `Name <address>`, or a list of up to 200. It may read `facts` and `proposer`, and not the payload or the target, so that an agent cannot pick its own reviewer. If it fails, nobody can approve the round.",
    ),
  excludedReviewers: Expression.optional().describe(
    "The people who may not approve, reject, answer, edit or override, even if they are assigned. They can still read and ask. It is written like an expression of `assignees`.",
  ),
  delegateRoles: Roles.optional().describe(
    "Allows delegation, to a delegate who holds one of these roles.",
  ),
  override: z
    .strictObject({
      roles: Roles.describe(
        "Holders of these roles can read the policy's reviews and override a round, with a reason.",
      ),
    })
    .optional()
    .describe(
      "Allows an emergency approval without the missing approvals. It never passes a rejection, and passes only the preconditions that are `overridable`.",
    ),
});

interface CheckedPolicy extends z.infer<typeof ReviewerRules> {
  proposerMayApprove?: boolean;
  onePersonMayFillSeveralRoles?: boolean;
}

/** Refuses rules that nobody could satisfy. `seats` are those that a round of `policy` starts with. */
export function checkReviewerRules(
  policy: CheckedPolicy,
  policyRoles: string[],
  seats: { roles: string[]; count: number }[],
  addIssue: (path: PropertyKey[], message: string) => void,
): void {
  const removeSpaces = (expression = ""): string => expression.replace(/\s/g, "");
  const assignees = new Map(
    Object.entries(policy.assignees ?? {}).map(([role, source]) => [role, removeSpaces(source)]),
  );
  for (const [role, source] of assignees) {
    const counts = seats
      .filter(({ roles }) => roles.every((other) => assignees.get(other) === source))
      .map(({ count }) => count);
    const personCount = policy.onePersonMayFillSeveralRoles
      ? Math.max(...counts)
      : counts.reduce((sum, count) => sum + count, 0);
    const findMessage = (): string | undefined => {
      if (!policyRoles.includes(role)) return "is not among the roles";
      if (/^(\[\]|""|'')$/.test(source)) return "names nobody";
      if (source === removeSpaces(policy.excludedReviewers))
        return "names exactly the people whom excludedReviewers bars";
      if (/^\[?proposer\.(id|via)\]?$/.test(source) && !policy.proposerMayApprove)
        return "names the proposer, who may not approve without proposerMayApprove";
      if (/^\[?(proposer\.(id|via|manager)|"[^"]*"|'[^']*')\]?$/.test(source) && personCount > 1)
        return `names one person, but its seats need ${personCount}`;
      return undefined;
    };
    const message = findMessage();
    if (message) addIssue(["assignees", role], message);
  }
  for (const [path, roles = []] of [
    [["delegateRoles"], policy.delegateRoles],
    [["override", "roles"], policy.override?.roles],
  ] as const) {
    const assignedRole = roles.find((role) => assignees.has(role));
    if (assignedRole) addIssue([...path], `names ${assignedRole}, which only assignees have`);
  }
}
