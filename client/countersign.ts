import type { z } from "zod";
import type { Context, ContextWrite } from "../domain/api/context.ts";
import type { DelegationRequest, DelegationResult } from "../domain/api/delegation.ts";
import type { DestinationStatus } from "../domain/api/destination-status.ts";
import type { PauseList } from "../domain/api/pause.ts";
import type * as queries from "../domain/api/queries.ts";
import type * as requests from "../domain/api/requests.ts";
import type { Review, RevisionPreview } from "../domain/api/review.ts";
import { hasResult } from "../domain/api/review-result.ts";
import type { WorkItem, WorkList, WorkListQuery } from "../domain/api/work-list.ts";
import type { Delegation } from "../domain/policy/stored-reviewers.ts";
import type { Json } from "../domain/values.ts";
import type { ReviewRecord } from "../domain/verification/record-format.ts";
import { Administration } from "./administration.ts";
import { CountersignError } from "./error.ts";
import { History } from "./history.ts";
import { type CallOptions, type ClientOptions, encodePath, Transport } from "./transport.ts";

/** `id` is the idempotency key. If it is omitted, the client generates one and reuses it in retries. */
type CommandBody<T> = Omit<T, "id"> & { id?: string };

type ContextWriteOptions = CallOptions & Omit<ContextWrite, "facts">;

export type ReviewFilter = z.input<typeof queries.ReviewFilter>;

export interface WaitOptions extends CallOptions {
  /** By default, until there is a result: see `hasResult`. */
  until?: (review: Review) => boolean;
  /** In milliseconds. By default there is no timeout, and polling continues during outages. */
  timeout?: number;
}

/**
 * A client of the HTTP API. By default it reads `COUNTERSIGN_URL` and `COUNTERSIGN_TOKEN`.
 *
 * @example
 * const countersign = new Countersign();
 * await countersign.propose({ id: "E17", operation: "publish", target: "E17", payload });
 * const { status, execution } = await countersign.wait("E17");
 */
export class Countersign {
  readonly admin: Administration;
  readonly history: History;
  readonly transport: Transport;

  constructor(options?: ClientOptions) {
    this.transport = new Transport(options);
    this.admin = new Administration(this.transport);
    this.history = new History(this.transport);
  }

  /** Returns the URL of a review's page in the inbox. */
  link(id: string): string {
    return this.transport.url + encodePath`/reviews/${id}`;
  }

  me(options?: CallOptions): Promise<queries.Identity> {
    return this.transport.request("GET", "/v1/me", options);
  }

  /**
   * Idempotent: repeating a proposal with the same `id` returns the existing review.
   *
   * @example
   * await countersign.propose({ id: "R42", operation: "refund", target: "42", payload: { cents: 900 } });
   */
  propose(proposal: requests.Proposal, options?: CallOptions): Promise<Review> {
    return this.transport.request("POST", "/v1/reviews", { ...options, body: proposal });
  }

  get(id: string, options?: CallOptions & z.input<typeof queries.RelayQuery>): Promise<Review> {
    const query = { onBehalfOf: options?.onBehalfOf };
    return this.transport.request("GET", encodePath`/v1/reviews/${id}`, { ...options, query });
  }

  list(filter: ReviewFilter = {}, options?: CallOptions): Promise<queries.ReviewPage> {
    return this.transport.request("GET", "/v1/reviews", { ...options, query: filter });
  }

  /**
   * Iterates over every review that matches `filter`, across all pages.
   *
   * @example
   * for await (const { id } of countersign.listAll({ waitingForMe: true })) console.log(id);
   */
  async *listAll(filter: ReviewFilter = {}, options?: CallOptions): AsyncGenerator<Review> {
    let { after } = filter;
    do {
      const { reviews, next } = await this.list({ ...filter, after }, options);
      yield* reviews;
      after = next ?? undefined;
    } while (after);
  }

  /**
   * Yields the bytes of a CSV file with one row for each review that matches `filter`. If it throws,
   * the file is incomplete.
   *
   * @example
   * ```ts
   * import { writeFile } from "node:fs/promises";
   *
   * await writeFile("may.csv", countersign.exportCsv({ since: "2030-05-01", until: "2030-05-31" }));
   * ```
   */
  exportCsv(
    filter: Omit<ReviewFilter, "brief"> = {},
    options?: CallOptions,
  ): AsyncGenerator<Uint8Array<ArrayBuffer>> {
    return this.transport.stream("/v1/reviews.csv", "text/csv", { ...options, query: filter });
  }

  /** The reviews on which it is the caller's turn, most urgent first, and their count. */
  queue(query: { limit?: number } = {}, options?: CallOptions): Promise<queries.Queue> {
    return this.transport.request("GET", "/v1/queue", { ...options, query });
  }

  /**
   * Long-polls until the review has a result. Throws the code `timeout` after `timeout`.
   *
   * @example
   * const { execution } = await countersign.wait("E17", { timeout: 60_000 });
   */
  async wait(
    id: string,
    { until = hasResult, timeout, signal }: WaitOptions = {},
  ): Promise<Review> {
    let review = await this.get(id, { signal });
    const deadlineMs = Date.now() + (timeout ?? Infinity);
    while (!until(review)) {
      const remainingMs = Math.ceil(deadlineMs - Date.now());
      if (remainingMs <= 0)
        throw new CountersignError(
          "timeout",
          `Review ${id} has no result yet. ${review.explanation.summary}`,
        );
      const query = { after: review.version, wait: `${Math.min(remainingMs, 25_000)}ms` };
      const previousReview = review;
      review = await this.transport
        .request<Review>("GET", encodePath`/v1/reviews/${id}`, { signal, query, retries: 3 })
        .catch((error) =>
          error instanceof CountersignError && error.isTransient
            ? previousReview
            : Promise.reject(error),
        );
    }
    return review;
  }

  /**
   * Gives a verdict on the digest that the reviewer saw.
   * With `payload`, it edits the action and approves the result, in one transaction.
   *
   * @example
   * await countersign.decide("E17", { digest, role: "facts", verdict: "approve" });
   */
  decide(
    id: string,
    decision: CommandBody<requests.Decision>,
    options?: CallOptions,
  ): Promise<Review> {
    return this.#sendCommand(id, "decisions", decision, options);
  }

  /**
   * Replaces the given fields of the action, which opens a new round.
   *
   * @example
   * await countersign.revise("E17", { digest, payload: { text: "Join us at 15:00" } });
   */
  revise(
    id: string,
    revision: CommandBody<requests.Revision>,
    options?: CallOptions,
  ): Promise<Review> {
    return this.#sendCommand(id, "revisions", revision, options);
  }

  /** Describes the round that `revise` would open, or throws its error. It changes nothing. */
  previewRevision(
    id: string,
    revision: Omit<requests.Revision, "id">,
    options?: CallOptions,
  ): Promise<RevisionPreview> {
    return this.#sendCommand(id, "revision-preview", revision, options);
  }

  /**
   * Approves the round without its missing approvals. It needs one of the policy's `override.roles`.
   *
   * @example
   * await countersign.override("CHG-17", { digest, reason: "Checkout is down." });
   */
  override(
    id: string,
    override: CommandBody<requests.Override>,
    options?: CallOptions,
  ): Promise<Review> {
    return this.#sendCommand(id, "override", override, options);
  }

  /**
   * Creates the delegation `id`, or changes its period.
   *
   * @example
   * await countersign.putDelegation("leave", { delegator: "dana", delegate: "omar", until });
   */
  putDelegation(
    id: string,
    body: DelegationRequest,
    options?: CallOptions,
  ): Promise<DelegationResult> {
    return this.transport.request("PUT", encodePath`/v1/delegations/${id}`, { ...options, body });
  }

  deleteDelegation(id: string, options?: CallOptions): Promise<Delegation> {
    return this.transport.request("DELETE", encodePath`/v1/delegations/${id}`, options);
  }

  comment(
    id: string,
    comment: CommandBody<requests.Comment>,
    options?: CallOptions,
  ): Promise<Review> {
    return this.#sendCommand(id, "comments", comment, options);
  }

  withdraw(
    id: string,
    body: CommandBody<requests.Instruction> = {},
    options?: CallOptions,
  ): Promise<Review> {
    return this.#sendCommand(id, "withdrawal", body, options);
  }

  /**
   * Run the action only if this returns. The idempotency key is always random, so only one caller succeeds.
   *
   * @example
   * const { operationId } = await countersign.claim("R42", packet.action);
   * const evidence = await refund(packet.action.payload, { idempotencyKey: operationId });
   * await countersign.report("R42", { operationId, status: "succeeded", evidence });
   */
  claim(
    id: string,
    { operation, target, payload }: requests.Action,
    options?: CallOptions,
  ): Promise<requests.Lease> {
    return this.#sendCommand(id, "claim", { operation, target, payload }, options);
  }

  /** Extends the lease. Without it, the outcome becomes `unknown` at `leaseEndsAt`. */
  heartbeat(id: string, operationId: string, options?: CallOptions): Promise<requests.Lease> {
    return this.#sendCommand(id, "heartbeat", { operationId }, options);
  }

  /** Reports the outcome of a claim. `failed` states that nothing took effect. */
  report(
    id: string,
    outcome: CommandBody<requests.Outcome>,
    options?: CallOptions,
  ): Promise<Review> {
    return this.#sendCommand(id, "outcome", outcome, options);
  }

  /**
   * As an operator, settles an `unknown` outcome.
   *
   * @example
   * await countersign.settle("R42", { status: "succeeded", evidence: "The bank lists it." });
   */
  settle(
    id: string,
    settlement: CommandBody<requests.Settlement>,
    options?: CallOptions,
  ): Promise<Review> {
    return this.#sendCommand(id, "settlement", settlement, options);
  }

  reconcile(id: string, options?: CallOptions): Promise<Review> {
    return this.#sendCommand(id, "reconciliation", {}, options);
  }

  retry(
    id: string,
    body: CommandBody<requests.Instruction> = {},
    options?: CallOptions,
  ): Promise<Review> {
    return this.#sendCommand(id, "retry", body, options);
  }

  /** The queue and circuit breaker of each destination that the principal operates. */
  listDestinations(options?: CallOptions): Promise<{ destinations: DestinationStatus[] }> {
    return this.transport.request("GET", "/v1/destinations", options);
  }

  /** Tries a destination now, without waiting for its circuit breaker or a backoff. */
  retryDestination(
    name: string,
    options?: CallOptions,
  ): Promise<{ destinations: DestinationStatus[] }> {
    return this.transport.request("POST", encodePath`/v1/destinations/${name}/retry`, options);
  }

  /** Stops all sends and claims of `operation`, or with `*` of every operation. */
  pause(operation: string, body: { reason: string }, options?: CallOptions): Promise<PauseList> {
    return this.transport.request("PUT", encodePath`/v1/pauses/${operation}`, { ...options, body });
  }

  /** Ends the one pause of `operation`, and returns those that remain. */
  resume(
    operation: string,
    body: { reason?: string } = {},
    options?: CallOptions,
  ): Promise<PauseList> {
    return this.transport.request("DELETE", encodePath`/v1/pauses/${operation}`, {
      ...options,
      body,
    });
  }

  listPauses(options?: CallOptions): Promise<PauseList> {
    return this.transport.request("GET", "/v1/pauses", options);
  }

  /** The reviews that need the caller as their operator, oldest first. */
  getWorkList(query: z.input<typeof WorkListQuery> = {}, options?: CallOptions): Promise<WorkList> {
    return this.transport.request("GET", "/v1/work-list", { ...options, query });
  }

  getWorkItem(id: string, options?: CallOptions): Promise<WorkItem> {
    return this.transport.request("GET", encodePath`/v1/work-list/${id}`, options);
  }

  erase(id: string, options?: CallOptions): Promise<Review> {
    return this.#sendCommand(id, "erasure", {}, options);
  }

  round(id: string, round: number, options?: CallOptions): Promise<queries.RoundView> {
    return this.transport.request("GET", encodePath`/v1/reviews/${id}/rounds/${round}`, options);
  }

  timeline(
    id: string,
    query: z.input<typeof queries.TimelineQuery> = {},
    options?: CallOptions,
  ): Promise<queries.Timeline> {
    return this.transport.request("GET", encodePath`/v1/reviews/${id}/events`, {
      ...options,
      query,
    });
  }

  decision(
    id: string,
    decisionId: string,
    options?: CallOptions,
  ): Promise<queries.DecisionReceipt> {
    return this.transport.request(
      "GET",
      encodePath`/v1/reviews/${id}/decisions/${decisionId}`,
      options,
    );
  }

  record(id: string, options?: CallOptions): Promise<ReviewRecord> {
    return this.transport.request("GET", encodePath`/v1/reviews/${id}/record`, options);
  }

  /**
   * Reads a page of the feed of all events that the principal may see.
   *
   * @example
   * const { events, next } = await countersign.events({ after: cursor, wait: "30s" });
   */
  events(
    query: z.input<typeof queries.FeedQuery> = {},
    options?: CallOptions,
  ): Promise<queries.Feed> {
    return this.transport.request("GET", "/v1/events", { ...options, query });
  }

  /**
   * Writes facts. If they differ, each unclaimed review that depends on them opens a new round.
   *
   * @example
   * await countersign.putContext("schedule:E17", { room: "East" }, { version: 7 });
   */
  putContext(
    key: string,
    facts: Json,
    { id = generateId(), version, ...options }: ContextWriteOptions = {},
  ): Promise<{ revision: number }> {
    return this.transport.request("PUT", encodePath`/v1/contexts/${key}`, {
      ...options,
      body: { id, facts, version },
    });
  }

  getContext(key: string, options?: CallOptions): Promise<Context> {
    return this.transport.request("GET", encodePath`/v1/contexts/${key}`, options);
  }

  deleteContext(
    key: string,
    { id = generateId(), version, ...options }: ContextWriteOptions = {},
  ): Promise<{ revision: number }> {
    return this.transport.request("DELETE", encodePath`/v1/contexts/${key}`, {
      ...options,
      query: { id, version },
    });
  }

  async #sendCommand<T>(
    id: string,
    commandName: string,
    body: { id?: string; [field: string]: unknown },
    options?: CallOptions,
  ): Promise<T> {
    return this.transport.request("POST", encodePath`/v1/reviews/${id}/${commandName}`, {
      ...options,
      body: { ...body, id: body.id ?? generateId() },
    });
  }
}

/** Avoids `randomUUID`, which browsers provide only over HTTPS. */
export function generateId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");
}
