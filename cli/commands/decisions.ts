import { type Command, Option } from "commander";
import {
  type Countersign,
  CountersignError,
  type Decision,
  type Verdict,
} from "../../client/index.ts";
import { Problem } from "../../domain/problem.ts";
import type { CommandHelp } from "../help.ts";
import {
  addMutationCommand,
  addRoundSelectorOptions,
  collectPairs,
  type MutationOptions,
  runMutation,
} from "../options.ts";
import type { PayloadEditOptions } from "../payload-edits.ts";
import { type RoundSelector, resolveReviewedDigest } from "../reviewed-digest.ts";

type DecisionOptions = MutationOptions &
  RoundSelector &
  PayloadEditOptions &
  Partial<Pick<Decision, "role" | "reason" | "provenance" | "onBehalfOf">>;

interface VerdictCommand {
  help: CommandHelp;
  /** The help text of `--reason`, if the verdict requires that option. */
  requiredReason?: string;
}

const verdictCommands: Record<Verdict, VerdictCommand> = {
  approve: {
    help: {
      summary: "approve the round that you saw",
      details:
        "With neither --digest nor --round, a terminal shows you the review and asks, and a script gets exit code 2. If another round has opened meanwhile, the decision is recorded, does not count, and exits 3. --payload and --set edit and approve in one transaction, under a policy with `editorMayApprove`.",
      examples: [
        "approve E17 --digest 952bb8d757e1",
        "approve D17 --round 1 --set /strategy=canary",
      ],
    },
  },
  reject: {
    help: {
      summary: "decline the round that you saw",
      details: "Only a revision reopens the review.",
      examples: ['reject E17 --round 2 --reason "The room is wrong."'],
    },
  },
  ask: {
    help: {
      summary: "ask for evidence; the review stays pending",
      details: "The proposer replies with `comment`.",
    },
    requiredReason: "the question",
  },
  answer: {
    help: {
      summary: "reply in place of the action; nothing runs",
      details: "It is accepted only where a rejection would end the round.",
    },
    requiredReason: "the answer",
  },
  retract: {
    help: {
      summary: "take your approval back",
      details: "This is possible until the approval is claimed.",
    },
  },
};

export function addDecisionCommands(program: Command): void {
  for (const verdict of Object.keys(verdictCommands) as Verdict[]) {
    const { help, requiredReason } = verdictCommands[verdict];
    const command = addMutationCommand(program, `${verdict} <id>`, help);
    if (verdict === "approve") addPayloadEditOptions(command);
    addRoundSelectorOptions(command)
      .addOption(
        new Option(
          "--reason <text>",
          requiredReason ?? "the reason, for the record",
        ).makeOptionMandatory(requiredReason !== undefined),
      )
      .option(
        "--role <role>",
        "the role that you decide in; needed if you hold several, or with --on-behalf-of",
      )
      .addOption(
        new Option("--provenance <kind>", "how the decision was made").choices([
          "human",
          "ai-assisted",
          "automated",
        ]),
      )
      .action((id: string, options: DecisionOptions) =>
        runMutation(options, async (client) => {
          const { requestId = crypto.randomUUID(), reason, provenance, onBehalfOf } = options;
          if (onBehalfOf && !options.role)
            throw new Problem("invalid", "--on-behalf-of needs --role.");
          const role = options.role ?? (await inferRole(client, id, verdict));
          const isEdit = options.payload !== undefined || options.set !== undefined;
          const verb = isEdit ? "edit and approve" : verdict === "ask" ? "ask about" : verdict;
          const digest = await resolveReviewedDigest(client, id, options, verb);
          const payload = isEdit
            ? await (await import("../payload-edits.ts")).readEditedPayload(client, id, options)
            : undefined;
          const review = await client
            .decide(id, {
              id: requestId,
              digest,
              role,
              verdict,
              reason,
              provenance,
              onBehalfOf,
              payload,
            })
            .catch((error: CountersignError) => {
              throw error.status === 409 ? createNotCountedError(error.code, error.message) : error;
            });
          // An automated decision in a seat that disallows one is recorded as not counted, without an error.
          const uncountedDecision = review.explanation.notCounted.find(
            ({ id }) => id === requestId,
          );
          if (uncountedDecision) throw createNotCountedError("conflict", uncountedDecision.why);
          return review;
        }),
      );
  }

  addRoundSelectorOptions(
    addMutationCommand(program, "override <id>", {
      summary: "in an emergency, pass the missing approvals",
      details:
        "You need a role in the policy's `override.roles`. It never passes a rejection, and cannot be relayed. The skipped reviewers are notified, and owe a follow-up verdict.",
      examples: ['override CHG-17 --digest 3f9a1c20 --reason "Checkout is down."'],
    }),
  )
    .requiredOption("--reason <text>", "why it cannot wait")
    .action((id: string, options: DecisionOptions & { reason: string }) =>
      runMutation(options, async (client) => {
        if (options.onBehalfOf) throw new Problem("invalid", "An override cannot be relayed.");
        const digest = await resolveReviewedDigest(client, id, options, "override");
        return client.override(id, { id: options.requestId, digest, reason: options.reason });
      }),
    );

  addMutationCommand(program, "comment <id> <text>", {
    summary: "reply to a question",
    arguments: { text: "the reply" },
  }).action((id: string, text: string, options: MutationOptions) =>
    runMutation(options, (client) => client.comment(id, { id: options.requestId, text })),
  );
}

function addPayloadEditOptions(command: Command): void {
  command
    .option("--payload <json>", "edit to this JSON, @FILE or @-, and approve the result")
    .addOption(
      new Option(
        "--set <pointer=value>",
        "edit one field, and approve the result; the value is text for a text field or a named choice, and otherwise JSON (repeatable)",
      )
        .argParser(collectPairs)
        .conflicts("payload"),
    );
}

function createNotCountedError(code: CountersignError["code"], reason: string): CountersignError {
  return new CountersignError(code, `The decision does not count. ${reason}`);
}

async function inferRole(client: Countersign, id: string, verdict: Verdict): Promise<string> {
  const [{ you, packet }, { principal }] = await Promise.all([client.get(id), client.me()]);
  if (principal.administrator) {
    throw new Problem(
      "forbidden",
      "An administrator fills no review seat. Use a reviewer's token, from `countersign token issue`.",
    );
  }
  const openRoles = you.seats
    .filter((seat) => seat.verdicts.includes(verdict))
    .map(({ role }) => role);
  // With no open seat the decision is still sent: the server returns the reason, and records a late decision.
  const listGrantedRoles = async (): Promise<string[]> => {
    const { getReviewerRoles, listDecidingRoles } = await import(
      "../../domain/policy/reviewers.ts"
    );
    return packet ? getReviewerRoles(packet, principal) : listDecidingRoles(principal);
  };
  const roles =
    openRoles.length > 0 ? openRoles : (you.followUpRoles ?? (await listGrantedRoles()));
  const [role] = roles;
  if (!role) throw new Problem("forbidden", `${principal.id} holds no role on review ${id}.`);
  if (roles.length > 1)
    throw new Problem("invalid", `--role is required: you can decide as ${roles.join(" or ")}.`);
  return role;
}
