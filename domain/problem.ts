export const problemStatuses = {
  invalid: 400,
  unauthenticated: 401,
  forbidden: 403,
  "not-found": 404,
  stale: 409,
  changed: 409,
  "already-used": 409,
  "not-approved": 409,
  expired: 409,
  conflict: 409,
  "too-large": 413,
  "rate-limited": 429,
  internal: 500,
  unavailable: 503,
} as const;

export type ProblemCode = keyof typeof problemStatuses;

export const problemDescriptions: Record<ProblemCode, string> = {
  invalid: "The input is wrong.",
  unauthenticated: "The token is missing, unknown, expired or revoked.",
  forbidden: "A permission is missing, the policy bars this person, or a route denies the action.",
  "not-found":
    "It does not exist, or you may not read it. A refused change can still reveal that its ID is taken.",
  stale: "The digest, context revision or version is no longer current.",
  changed:
    "The claimed action is not the approved one, and the approval stays unspent. Also an approval that `unlessLast` refused.",
  "already-used": "The approval has been claimed.",
  "not-approved": "Approvals are missing, or `notBefore` has not come.",
  expired: "The round, an approval or a lease has run out.",
  conflict: "An ID is taken, or the review's state does not allow the request.",
  "too-large": "The body, the URL and headers, or the review's record is over its limit.",
  "rate-limited":
    "Too many requests with this token, or too many wrong tokens from this address. See `Retry-After`.",
  internal: "An unexpected error. Repeat the request.",
  unavailable: "The database, Temporal or a source is unavailable. Repeat the request.",
};

/** An error with a stable `code`, an HTTP `status` and a message that names the cause. */
export class Problem extends Error {
  override readonly name = "Problem";
  readonly code: ProblemCode;
  readonly status: number;

  constructor(code: ProblemCode, detail: string, options?: ErrorOptions) {
    super(detail, options);
    this.code = code;
    this.status = problemStatuses[code];
  }
}
