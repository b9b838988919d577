// Copies each round that waits for one of the approvers to a ticket, and relays the ticket's decisions.
// COUNTERSIGN_TOKEN=… TICKETS_URL=… node examples/ticket-bridge/bridge.ts fay@example.com cal@example.com
import { setTimeout as sleep } from "node:timers/promises";
import { Countersign, CountersignError, type Review } from "countersign";

interface Ticket {
  id: string;
  digest: string;
  /** The role of each person who may see and decide the ticket. */
  approvers: Record<string, string>;
  decisions: TicketDecision[];
}

interface TicketDecision {
  id: string;
  /** A hidden field of the ticket's form: the digest that was on the approver's screen. */
  digest: string;
  approver: string;
  role: string;
  verdict: "approve" | "reject";
  comment?: string;
  /** Set by the bridge. */
  result?: string;
}

/** Keeps no state: after a crash, the next run repeats what is missing. */
export async function syncTickets(
  countersign: Countersign,
  ticketsUrl: string,
  approvers: string[],
): Promise<void> {
  // Replace this with the API of your ticket system.
  const callTickets = async <T>(method: string, path: string[], body?: object): Promise<T> => {
    const url = [ticketsUrl, ...path.map(encodeURIComponent)].join("/");
    const headers = { "content-type": "application/json" };
    const signal = AbortSignal.timeout(30_000);
    const response = await fetch(url, { method, headers, body: JSON.stringify(body), signal });
    if (!response.ok) throw new Error(`${method} ${url} returned status ${response.status}.`);
    return response.json() as Promise<T>;
  };

  const openTickets = await callTickets<Ticket[]>("GET", ["open-tickets"]);
  for (const { id, decisions } of openTickets)
    for (const decision of decisions.filter(({ result }) => !result)) {
      const result = await relayDecision(countersign, id, decision);
      await callTickets("PATCH", ["tickets", id, "decisions", decision.id], { result });
    }

  const waiting = new Map<string, { review: Review; roles: Ticket["approvers"] }>();
  for (const onBehalfOf of approvers)
    for (const review of await listWaitingReviews(countersign, onBehalfOf)) {
      const seat = review.you.seats.find(({ isTurn }) => isTurn);
      const round = waiting.getOrInsert(review.id, { review, roles: {} });
      if (seat && round.review.digest === review.digest) round.roles[onBehalfOf] = seat.role;
    }

  const ticketsById = new Map(openTickets.map((ticket) => [ticket.id, ticket]));
  for (const [id, { review, roles }] of waiting) {
    const { digest, title = id } = review;
    const ticket = ticketsById.get(id);
    // A new round replaces the ticket, with its decisions, in one request.
    if (ticket?.digest !== digest) {
      const fields = { digest, title, body: formatRound(review), link: countersign.link(id) };
      await callTickets("PUT", ["tickets", id], { ...fields, approvers: roles, decisions: [] });
    } else if (JSON.stringify(ticket.approvers) !== JSON.stringify(roles))
      await callTickets("PATCH", ["tickets", id], { approvers: roles });
  }

  // A closed ticket keeps no content, since erasing the review would not reach it.
  for (const { id, approvers: roles } of openTickets.filter(({ id }) => !waiting.has(id))) {
    const resolution = await countersign
      .get(id, { onBehalfOf: Object.keys(roles)[0] })
      .then(({ status }) => status, describeRefusal);
    await callTickets("PATCH", ["tickets", id], { resolution, title: id, body: "" });
  }
}

/** An approver whom the bridge may not relay for has none, and does not stop the others. */
function listWaitingReviews(countersign: Countersign, onBehalfOf: string): Promise<Review[]> {
  return Array.fromAsync(countersign.listAll({ onBehalfOf, waitingForMe: true })).catch((error) => {
    console.error(`Skipped the approver ${onBehalfOf}. ${describeRefusal(error)}`);
    return [];
  });
}

function relayDecision(
  countersign: Countersign,
  reviewId: string,
  decision: TicketDecision,
): Promise<string> {
  const { id, digest, role, verdict, comment: reason, approver: onBehalfOf } = decision;
  return countersign
    .decide(reviewId, { id: `ticket-${id}`, digest, role, verdict, reason, onBehalfOf })
    .then(() => "Counted.", describeRefusal);
}

/** Rethrows an error that a later run may not get, so that no decision is dropped for it. */
function describeRefusal(error: unknown): string {
  if (!(error instanceof CountersignError) || error.isTransient || error.code === "unauthenticated")
    throw error;
  return `Refused: ${error.message}`;
}

/** The whole action and its facts. Invisible and reordering characters are escaped. */
function formatRound({ packet }: Review): string {
  const { action, contexts, earlier } = packet ?? {};
  return JSON.stringify({ action, contexts, earlier }, null, 2).replace(
    /\p{Default_Ignorable_Code_Point}/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}

if (import.meta.main) {
  const { TICKETS_URL } = process.env;
  if (!TICKETS_URL) throw new Error("TICKETS_URL is not set.");
  for (const countersign = new Countersign(); ; await sleep(5000))
    await syncTickets(countersign, TICKETS_URL, process.argv.slice(2)).catch(console.error);
}
