import type { FastifyRequest } from "fastify";
import { RelayQuery } from "../domain/api/queries.ts";
import { validateInput } from "../domain/api/validation.ts";
import { hashText } from "../domain/digest.ts";
import { assertAccessUnexpired } from "../domain/policy/access-expiry.ts";
import type { Viewer } from "../domain/policy/delegation.ts";
import { bootstrapAdministratorId, type Principal } from "../domain/principal.ts";
import { Problem } from "../domain/problem.ts";
import {
  checkTokenHolder,
  findTokenHolder,
  getPrincipal,
  loadRelayedReviewer,
  loadViewer,
  runWithPrecondition,
} from "../ledger/index.ts";
import type { Services } from "./services.ts";
import { recordTokenFailure } from "./sign-in/rate-limit.ts";
import { assertInboxRequest, getSessionToken } from "./sign-in/sessions.ts";

interface Credential {
  token: string;
  purpose: "api" | "session";
}

/** The request's credential or grants changed after it was authenticated. Nothing was written. */
export class ViewerChangedError extends Error {}

/** Returns the bearer token or, if there is none, the inbox's session cookie. */
export function getCredential(services: Services, request: FastifyRequest): Credential {
  const bearerToken = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
  if (bearerToken) return { token: bearerToken, purpose: "api" };
  const token = getSessionToken(services, request);
  if (!token) throw new Problem("unauthenticated", "Send a token, as Authorization: Bearer TOKEN.");
  assertInboxRequest(services, request);
  return { token, purpose: "session" };
}

/** The credential's holder or, for a `GET` with `onBehalfOf`, the reviewer that it relays for. */
export async function authenticateRequest(
  services: Services,
  request: FastifyRequest,
): Promise<Viewer> {
  const holder = await authenticateCredential(services, request);
  if (request.method !== "GET") return holder;
  const { onBehalfOf } = validateInput(RelayQuery, { ...(request.query as object) });
  return onBehalfOf ? loadRelayedReviewer(services.ledger, holder, onBehalfOf) : holder;
}

async function authenticateCredential(
  services: Services,
  request: FastifyRequest,
): Promise<Viewer> {
  const { ledger } = services;
  const credential = getCredential(services, request);
  if (isAdminToken(services, credential)) return getPrincipal(ledger, bootstrapAdministratorId);
  const holder = await findTokenHolder(ledger, credential.token, credential.purpose);
  if (holder) {
    assertAccessUnexpired(holder.principal, ledger.now(), "unauthenticated");
    return loadViewer(ledger, holder.principal);
  }
  // Not counted as a failure: the inbox needs the 401 to show its sign-in page.
  if (credential.purpose === "session")
    throw new Problem("unauthenticated", "The session has ended. Sign in again.");
  throw await recordTokenFailure(request, "The token is unknown, expired or revoked.");
}

/**
 * Each transaction of `work` first checks that the credential is valid and that the grants are those
 * of the request's `viewer`, or throws `ViewerChangedError`. Neither can change until it commits.
 */
export function runAsViewer<T>(
  services: Services,
  request: FastifyRequest,
  work: () => Promise<T>,
): Promise<T> {
  const { ledger } = services;
  const credential = getCredential(services, request);
  // The bootstrap administrator's token and grants are immutable.
  if (isAdminToken(services, credential)) {
    request.setDecorator("isViewerUnverified", false);
    return work();
  }
  const { id, version } = request.getDecorator<Principal>("viewer");
  return runWithPrecondition(
    (db) =>
      checkTokenHolder(ledger, db, { id, ...credential }, (holder) => {
        if (holder?.version !== version) throw new ViewerChangedError();
        assertAccessUnexpired(holder, ledger.now(), "unauthenticated");
        request.setDecorator("isViewerUnverified", false);
      }),
    work,
  );
}

/** Compares hashes, so that the comparison's timing reveals nothing about `adminToken`. */
function isAdminToken({ adminToken }: Services, { token, purpose }: Credential): boolean {
  return purpose === "api" && !!adminToken && hashText(token) === hashText(adminToken);
}
