import { z } from "zod";
import { StoredDigest, StoredDuration, StoredId } from "../stored-values.ts";
import { ProposerAttributes } from "./proposer.ts";

const Scalar = z.union([z.string(), z.number(), z.boolean()]);

const StoredCondition = z.object({
  is: Scalar.optional(),
  oneOf: z.array(Scalar).optional(),
  atLeast: z.number().optional(),
  atMost: z.number().optional(),
  over: z.number().optional(),
  under: z.number().optional(),
});

/** A route as the record stores it: the keys of the configuration's `Route`, without its limits. */
export const StoredRoute = z.object({
  number: z.int().describe("Its position among the operation's routes, from 1"),
  target: z.string().optional(),
  when: z.union([z.string(), z.record(z.string(), StoredCondition)]).optional(),
  budget: z
    .object({
      sum: z.string().optional(),
      groupBy: z.string().optional(),
      limit: z.number(),
      period: StoredDuration,
    })
    .optional(),
  use: StoredId.optional(),
  isUnreviewed: z.literal(true).optional(),
  deny: z.string().optional(),
});
export type StoredRoute = z.infer<typeof StoredRoute>;

export const RouteFailure = z.object({ route: z.int(), expression: z.string(), cause: z.string() });
export type RouteFailure = z.infer<typeof RouteFailure>;

/** One comparison of an action's amount with a route's budget. */
export const BudgetCheck = z.object({
  route: z.int(),
  key: StoredDigest,
  amount: z.number(),
  used: z.number().describe("The sum of the other reservations within the period"),
  reservedAt: z.number().describe("In epoch milliseconds; absent if not reserved").optional(),
});
export type BudgetCheck = z.infer<typeof BudgetCheck>;

/** How a round's policy was chosen among routes, with all that a verifier needs to choose again. */
export const RoutingRecord = z.object({
  route: z.int().describe("The number of the route that matched"),
  routes: z.array(StoredRoute).describe("The routes that were evaluated"),
  failures: z.array(RouteFailure).optional(),
  budgets: z.array(BudgetCheck).optional(),
  proposer: ProposerAttributes.describe("Set if an expression of the routes reads it").optional(),
  staysReviewed: z
    .enum(["waited", "rejected", "incomplete"])
    .describe("Why the action has reviewers although its route has none")
    .optional(),
});
export type RoutingRecord = z.infer<typeof RoutingRecord>;

export function getStoredRoute({ routes }: RoutingRecord, number: number): StoredRoute {
  return routes.find((route) => route.number === number) as StoredRoute;
}
