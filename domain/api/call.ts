import { z } from "zod";
import { Digest, Id, Json } from "../values.ts";
import { WaitDuration } from "./queries.ts";
import { Action, Lease, Proposal } from "./requests.ts";
import { Review } from "./review.ts";

export const Call = Proposal.omit({ replyTo: true }).extend({
  id: Id.describe("The review's ID. By default, it is derived from the call").optional(),
  target: Action.shape.target.default(""),
  attemptId: Id.describe("Random for each attempt to run; the same in its polls and retries"),
  again: z
    .union([z.boolean(), z.string().max(200)])
    .describe("Opens a new review if the latest is finished; an ID, only if that one is the latest")
    .optional(),
  wait: z
    .preprocess(
      (wait) => (wait === "0s" || wait === "0ms" ? undefined : wait),
      WaitDuration.optional(),
    )
    .describe("Wait this long before replying pending")
    .optional(),
  identity: Json.describe(
    "Replaces the payload in telling calls apart, so that a changed payload revises the review",
  ).optional(),
  inspect: z
    .boolean()
    .describe(
      "Reply with details on each change, and claim an existing review only at version after",
    )
    .optional(),
  after: z.string().max(100).describe("With inspect: the details.version last checked").optional(),
});
export type Call = z.infer<typeof Call>;

const CallStatus = z.enum([
  "claimed",
  "pending",
  "already-ran",
  "answered",
  "rejected",
  "expired",
  "withdrawn",
  "refused",
  "failed",
  "incomplete",
  "unknown",
]);

export const CallReply = z.object({
  status: CallStatus.describe("Only claimed permits this attempt to run"),
  message: z.string().describe("What to tell the model"),
  review: z.object({ id: Id, digest: Digest, link: z.string() }),
  action: Action.describe("With claimed: what to run").optional(),
  ...Lease.partial().shape,
  value: Json.describe("With already-ran: the result that the record kept").optional(),
  answer: z.string().describe("With answered").optional(),
  edited: Action.describe("The action under review, if it is not the one asked for").optional(),
  notice: z.string().describe("With edited: who edited it. It precedes any result").optional(),
  details: Review.describe("With inspect, unless claimed").optional(),
});
export type CallReply = z.infer<typeof CallReply>;
