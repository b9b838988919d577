// The types of the optional rules, which `types.ts` extends.

export interface PolicyRules {
  /** Expressions, by role. */
  assignees?: Record<string, string>;
  excludedReviewers?: string;
  delegateRoles?: string[];
  override?: { roles: string[] };
  editableFields?: string[];
}

export interface Budget {
  limit: number;
  sum?: string;
  groupBy?: string;
}

export interface Route {
  target?: string;
  when?: string | { "/amount": { atMost: number } };
  budget?: Budget;
  use?: "usual" | "small" | "special";
  deny?: string;
}

export interface Precondition {
  context: string;
  expression: string;
  overridable?: boolean;
}

export interface OperationRules {
  /** If the operation is routed, they replace `defaultRoutes`. */
  routes?: Route[];
  targetPattern?: string;
  preconditions?: Precondition[];
  requireOnBehalfOf?: boolean;
}

/** The settings of an operation whose change opens a new round. */
export interface SendTerms extends Pick<OperationRules, "targetPattern" | "preconditions"> {
  exclusiveTemplate?: string;
}

export interface Assignment {
  assignees?: Record<string, string[]>;
  excludedReviewers?: string[];
  hasFailed?: boolean;
}

export interface BudgetCheck {
  key: string;
  amount: number;
  /** The total that `amount` would be added to. */
  used: number;
  isReserved?: boolean;
}

export interface Reservation extends Pick<BudgetCheck, "key" | "amount"> {
  reviewId: string;
  revision: number;
  reservedAt: number;
  /** Its round has ended, but the action may have run. */
  isRetained?: boolean;
}

export interface Delegation {
  id: string;
  delegator: string;
  delegate: string;
  from: number;
  until: number;
  review?: string;
}

/** The part of a principal's grants that the simulation varies. */
export interface PrincipalEntry {
  manager?: string;
  aliases?: string[];
}
