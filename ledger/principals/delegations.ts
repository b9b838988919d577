import type { DelegationRequest, DelegationResult } from "../../domain/api/delegation.ts";
import { toCanonicalJson } from "../../domain/digest.ts";
import { assertAllowed, mayOperateReview } from "../../domain/policy/access.ts";
import {
  attachDelegators,
  listReceivedDelegations,
  type Viewer,
} from "../../domain/policy/delegation.ts";
import { validateDelegation } from "../../domain/policy/delegation-validation.ts";
import type { Delegation } from "../../domain/policy/stored-reviewers.ts";
import type { Principal } from "../../domain/principal.ts";
import { Problem } from "../../domain/problem.ts";
import { appendAdministrationEvent, generateSalt } from "../database/chains.ts";
import { lockHead, readHeads, writeHead } from "../database/heads.ts";
import { runTransaction } from "../database/transactions.ts";
import type { Ledger } from "../ledger.ts";
import { requestFanOut } from "../reviews/fan-outs.ts";
import { readCurrentConfiguration } from "../reviews/input-loader.ts";
import { findReviewRow } from "../reviews/persistence.ts";
import { readPrincipalId } from "./names.ts";

// Both principals' heads list a delegation until it ends, so that a request finds it with no query.
// Its own head outlives its end, because only deleting it voids the approvals given under it.

/** A principal's head is read for each of its requests. */
export const maxDelegations = 200;

/** Adds the people for whom `principal` may decide at present. Without any, it runs no query. */
export async function loadViewer(ledger: Ledger, principal: Principal): Promise<Viewer> {
  const now = ledger.now();
  const subjects = listReceivedDelegations(principal)
    .filter(({ until }) => now < Date.parse(until))
    .map(({ delegator }) => `principal/${delegator}` as const);
  const heads = await readHeads(ledger.db, subjects);
  return attachDelegators(principal, (id) => heads.get(`principal/${id}`) as Principal, now);
}

/** Creates a delegation, or changes its period. */
export async function putDelegation(
  ledger: Ledger,
  actor: Principal,
  id: string,
  request: DelegationRequest,
): Promise<DelegationResult> {
  const configuration = await readCurrentConfiguration(ledger);
  return runTransaction(ledger.db, async (db) => {
    const transactionLedger = { ...ledger, db };
    const terms = {
      ...request,
      id,
      delegator: await readPrincipalId(transactionLedger, request.delegator),
      delegate: await readPrincipalId(transactionLedger, request.delegate),
    };
    assertAllowed(
      await mayManageDelegation(transactionLedger, actor, terms),
      "Only the delegator, an administrator or an operator of the delegation's review may do this.",
    );
    const before = await lockHead(ledger, db, "delegation", id);
    const fixedKeys = ["delegator", "delegate", "review"] as const;
    if (before && fixedKeys.some((key) => before[key] !== terms[key]))
      throw new Problem("conflict", `The ID ${id} belongs to another delegation. Choose another.`);
    const delegation = { ...terms, grantedBy: actor.id, nonce: before?.nonce ?? generateSalt() };
    const parties = await lockParties(transactionLedger, delegation);
    const warnings = validateDelegation(delegation, {
      delegator: parties.get(terms.delegator),
      delegate: parties.get(terms.delegate),
      state: terms.review
        ? (await findReviewRow(transactionLedger, terms.review))?.state
        : undefined,
      configuration,
      now: ledger.now(),
    });
    const isListed = [...parties.values()].every(({ delegations }) =>
      delegations?.some((other) => toCanonicalJson(other) === toCanonicalJson(delegation)),
    );
    if (!isListed) {
      await writeHead(db, `delegation/${id}`, before, delegation);
      await updateParties(transactionLedger, parties, id, delegation);
      const { nonce: _nonce, grantedBy: principal, ...recordedTerms } = delegation;
      await appendAdministrationEvent(ledger, db, `principal/${terms.delegator}`, {
        type: "delegation-granted",
        principal,
        ...recordedTerms,
      });
    }
    return { ...delegation, warnings };
  });
}

/** Also voids the unclaimed approvals that were given under it. */
export async function deleteDelegation(
  ledger: Ledger,
  actor: Principal,
  id: string,
): Promise<Delegation> {
  const deleted = await runTransaction(ledger.db, async (db) => {
    const transactionLedger = { ...ledger, db };
    const delegation = await lockHead(ledger, db, "delegation", id);
    if (!delegation) throw new Problem("not-found", `There is no delegation ${id}.`);
    assertAllowed(
      actor.id === delegation.delegate ||
        (await mayManageDelegation(transactionLedger, actor, delegation)),
      "Only the delegator, the delegate, an administrator or an operator of the delegation's review may do this.",
    );
    await writeHead(db, `delegation/${id}`, delegation, {});
    await updateParties(transactionLedger, await lockParties(transactionLedger, delegation), id);
    await appendAdministrationEvent(ledger, db, `principal/${delegation.delegator}`, {
      type: "delegation-revoked",
      principal: actor.id,
      id,
    });
    await requestFanOut(db, `delegation/${id}`);
    return delegation;
  });
  ledger.committed.emit("fanOut");
  return deleted;
}

async function mayManageDelegation(
  ledger: Ledger,
  actor: Principal,
  { delegator, review }: Pick<Delegation, "delegator" | "review">,
): Promise<boolean> {
  if (actor.administrator || actor.id === delegator) return true;
  const row = review && (await findReviewRow(ledger, review));
  return Boolean(row && mayOperateReview(row.state, actor));
}

async function lockParties(
  ledger: Ledger,
  { delegator, delegate }: Delegation,
): Promise<Map<string, Principal>> {
  const parties = new Map<string, Principal>();
  for (const id of [delegator, delegate].sort()) {
    const principal = await lockHead(ledger, ledger.db, "principal", id);
    if (principal) parties.set(id, principal);
  }
  return parties;
}

/** Replaces the entry `id` in each party's list, and drops the entries that have ended. */
async function updateParties(
  { db, now }: Ledger,
  parties: Map<string, Principal>,
  id: string,
  delegation?: Delegation,
): Promise<void> {
  for (const before of parties.values()) {
    const delegations = [
      ...(before.delegations ?? []).filter(
        (other) => other.id !== id && now() < Date.parse(other.until),
      ),
      ...(delegation ? [delegation] : []),
    ];
    if (delegations.length > maxDelegations)
      throw new Problem(
        "conflict",
        `${before.id} already takes part in ${maxDelegations} delegations, which is the limit.`,
      );
    await writeHead(db, `principal/${before.id}`, before, {
      ...before,
      delegations: delegations.length > 0 ? delegations : undefined,
    });
  }
}
