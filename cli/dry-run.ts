import { z } from "zod";
import type { Choice, Explanation, Packet, Status } from "../client/index.ts";
import { Decision, Proposal } from "../domain/api/requests.ts";
import { checkSchema, validateInput } from "../domain/api/validation.ts";
import type { Configuration } from "../domain/config/configuration.ts";
import { listPolicyNames } from "../domain/config/operation.ts";
import { listRoles } from "../domain/config/policy.ts";
import { listAllAssignees, selectAssignment } from "../domain/policy/assignment.ts";
import {
  listRequiredContexts,
  requireOperation,
  resolveSendTerms,
} from "../domain/policy/routing.ts";
import type { Assignment } from "../domain/policy/stored-reviewers.ts";
import { formatReason } from "../domain/presentation/reasons.ts";
import { bootstrapAdministratorId } from "../domain/principal.ts";
import { Problem } from "../domain/problem.ts";
import { getOwnValue, Id, type Json } from "../domain/values.ts";
import {
  applyConfiguration,
  editAndApprove,
  executeCommand,
  getPrincipal,
  type Ledger,
  openLedger,
  readReview,
  writeContext,
} from "../ledger/index.ts";
import { parseJsonInput } from "./json-input.ts";
import { resolveSampleFacts } from "./sample-facts.ts";
import { SamplePeople } from "./sample-people.ts";

const SimulatedDecision = Decision.pick({ role: true, provenance: true, payload: true }).extend({
  verdict: z.enum([...Decision.shape.verdict.options, "override"]),
  person: Id,
});
type SimulatedDecision = ReturnType<typeof SimulatedDecision.parse>;

export interface DryRunResult
  extends Assignment,
    Pick<Explanation, "summary" | "route" | "preconditions" | "stage" | "missing" | "warnings"> {
  policy: Packet["policy"];
  choices?: Choice[];
  destination: string;
  contexts: string[];
  decisions: (SimulatedDecision & { notCounted?: string })[];
  status: Status;
}

interface DryRunPeople {
  /** A configured principal, or any other ID. */
  proposer?: string;
  /** Each is DELEGATOR,DELEGATE. */
  delegations?: string[];
}

/** Has every role and never decides, so that no seat is reported as unfillable. */
const idleReviewerId = "someone-else";

/** Evaluates `sample` and `decisions` with the real rules, in an in-memory ledger with no source or worker. */
export async function simulateReview(
  { sources: _, ...configuration }: Configuration,
  sample: Partial<Proposal>,
  decisions: string[],
  facts: Record<string, Json> = {},
  { proposer = "proposer", delegations = [] }: DryRunPeople = {},
): Promise<DryRunResult> {
  const { targetPattern } = getOwnValue(configuration.operations, String(sample.operation)) ?? {};
  const { onBehalfOf: _onBehalfOf, ...proposal } = validateInput(Proposal, {
    id: "sample",
    target: targetPattern?.replace(/[{}]/g, "") ?? "sample",
    payload: {},
    ...sample,
  });
  const simulatedDecisions = decisions.map(parseDecision);
  const operation = requireOperation(configuration, proposal.operation);
  const conditions = resolveSendTerms(operation, proposal).preconditions ?? [];
  const required = listRequiredContexts(configuration, proposal);
  const contexts = proposal.contexts?.map(({ revision: _, ...dependency }) => dependency) ?? [];

  const ledger = await openLedger("sqlite::memory:");
  try {
    await applyConfiguration(ledger, undefined, configuration);
    const people = new SamplePeople(ledger, configuration);
    const policyRoles = listPolicyNames(operation).flatMap((name) =>
      listRoles(configuration.policies[name] ?? {}),
    );
    const roles = [...new Set([...policyRoles, ...simulatedDecisions.map(({ role }) => role)])];
    for (const delegation of delegations) await people.addDelegation(delegation, roles);
    for (const person of [idleReviewerId, ...simulatedDecisions.map(({ person }) => person)])
      await people.ensurePerson(person, roles);
    const sender = await people.ensurePerson(proposer, roles);

    const viewer = await getPrincipal(ledger, bootstrapAdministratorId);
    for (const [key, value] of resolveSampleFacts([...required, ...contexts, ...conditions], facts))
      await writeContext(ledger, viewer, key, { facts: value });
    const { state } = await executeCommand(ledger, proposal.id, {
      type: "propose",
      sender,
      body: { ...proposal, contexts },
    });
    const assignment = selectAssignment(state.round);
    // Without configured principals, nothing says that an assignee does not exist.
    for (const name of configuration.principals ? [] : listAllAssignees(assignment))
      if (Id.safeParse(name).success && name !== bootstrapAdministratorId)
        await people.ensurePerson(name, []);
    const results: DryRunResult["decisions"] = [];
    for (const decision of simulatedDecisions) {
      const notCounted = await tryDecision(
        ledger,
        proposal.id,
        (await readReview(ledger, viewer, proposal.id)).digest,
        { ...decision, person: await people.ensurePerson(decision.person, roles) },
        results.length,
      );
      results.push({ ...decision, notCounted });
    }

    const { status, explanation, packet, choices } = await readReview(ledger, viewer, proposal.id);
    const { summary, route, preconditions, stage, missing, warnings } = explanation;
    return {
      ...{
        // An edit may have routed the action to another policy.
        policy: (packet as Packet).policy,
        choices,
        destination: operation.destination,
        contexts: packet?.contexts.map(({ key }) => key) ?? [],
      },
      ...selectAssignment(packet as Packet),
      ...{ decisions: results, status, summary, route, preconditions, stage, warnings },
      missing: missing.map((seat) => ({
        ...seat,
        candidates: seat.candidates.filter((id) => people.findConfiguredId(id)),
      })),
    };
  } finally {
    await ledger.close();
  }
}

function parseDecision(text: string): SimulatedDecision {
  const [, fields = text, json] = /^(.*?),\s*([{["].*)$/s.exec(text) ?? [];
  const [person, role, verdict, provenance, ...rest] = fields.split(",").map((part) => part.trim());
  const edit = json !== undefined && { payload: parseJsonInput("--decision", json) };
  const result = checkSchema(SimulatedDecision, { person, role, verdict, provenance, ...edit });
  if (!result.issues && rest.length === 0) return result.value;
  const [issue] = result.issues ?? [];
  const cause = issue ? ` (${issue.path.join(".")}: ${issue.message})` : "";
  throw new Problem(
    "invalid",
    `--decision ${text} must have the format PERSON,ROLE,VERDICT, such as fay,facts,approve${cause}.`,
  );
}

/** Submits the decision. Returns the reason if it is refused or not counted. */
async function tryDecision(
  ledger: Ledger,
  id: string,
  digest: string,
  { person: sender, verdict, ...decision }: SimulatedDecision,
  index: number,
): Promise<string | undefined> {
  const body = { id: `d${index}`, digest, reason: "Simulated." };
  try {
    if (decision.payload !== undefined && verdict !== "override") {
      await editAndApprove(ledger, id, sender, { ...body, ...decision, verdict });
      return undefined;
    }
    const { notCounted } = await executeCommand(
      ledger,
      id,
      verdict === "override"
        ? { type: "override", sender, body }
        : { type: "decide", sender, body: { ...body, ...decision, verdict } },
    );
    return notCounted && formatReason(notCounted);
  } catch (error) {
    if (error instanceof Problem) return error.message;
    throw error;
  }
}
