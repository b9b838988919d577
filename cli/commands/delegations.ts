import type { Command } from "commander";
import { createClient } from "../api-client.ts";
import { addCommand } from "../options.ts";
import { formatDelegation } from "../output/principal-text.ts";
import { commandName, type OutputOptions, printResult, sanitizeLine } from "../output/terminal.ts";

interface DelegateOptions extends OutputOptions {
  until: string;
  from?: string;
  review?: string;
  delegator?: string;
  id?: string;
}

export function addDelegationCommands(program: Command): void {
  addCommand(program, "delegate <delegate>", {
    summary: "let another person decide for you",
    details:
      "It applies only under a policy with `delegateRoles`, to a delegate who holds one of them. `whoami` lists your delegations.",
    arguments: { delegate: "the person who may decide" },
    examples: ["delegate omar --until 2w", "delegate omar --until 2d --review CHG-17"],
  })
    .requiredOption("--until <time>", "when it ends: a time, or a duration from now such as 7d")
    .option("--from <time>", "when it starts (default: now)")
    .option("--review <id>", "only on this review")
    .option(
      "--delegator <person>",
      "whose decisions; for an administrator or, with --review, an operator (default: yours)",
    )
    .option("--id <id>", "the delegation's ID, to change its period or to repeat the command")
    .action(async (delegate: string, options: DelegateOptions) => {
      const client = createClient();
      const { id = crypto.randomUUID(), from, until, review } = options;
      const delegation = await client.putDelegation(id, {
        delegator: options.delegator ?? (await client.me()).principal.id,
        delegate,
        from: from && (await resolveTime(from)),
        until: await resolveTime(until),
        review,
      });
      printResult(options, delegation, ({ warnings }) => [
        formatDelegation(delegation),
        ...warnings.map((warning) => `Warning: ${sanitizeLine(warning)}`),
        `To revoke it: ${commandName} undelegate ${delegation.id}`,
      ]);
    });

  addCommand(program, "undelegate <id>", {
    summary: "revoke a delegation, and its unclaimed approvals",
    arguments: { id: "the delegation's ID" },
  }).action(async (id: string, options: OutputOptions) =>
    printResult(options, await createClient().deleteDelegation(id), ({ delegate, delegator }) => [
      `${delegate} no longer decides for ${delegator} under ${id}.`,
    ]),
  );
}

async function resolveTime(text: string): Promise<string> {
  const { addDuration, Duration, formatIsoTime } = await import("../../domain/values.ts");
  const duration = Duration.safeParse(text).data;
  return duration ? formatIsoTime(addDuration(formatIsoTime(Date.now()), duration)) : text;
}
