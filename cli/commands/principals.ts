import { type Command, Option } from "commander";
import type { Principal } from "../../client/index.ts";
import type { Grants } from "../../domain/principal.ts";
import { createClient } from "../api-client.ts";
import { addCommand, collectValues } from "../options.ts";
import { formatRow } from "../output/layout.ts";
import { formatPrincipal, formatPrincipalList } from "../output/principal-text.ts";
import { type OutputOptions, printResult } from "../output/terminal.ts";

type PutOptions = OutputOptions &
  Partial<Grants> & { role?: string[]; alias?: string[]; add?: boolean; yes?: boolean };

export function addPrincipalCommands(program: Command): void {
  addCommand(program, "whoami", {
    summary: "show your token's principal, grants and delegations",
  }).action(async (options: OutputOptions) => {
    const client = createClient();
    printResult(options, await client.me(), ({ principal }) => [
      ...formatPrincipal(principal),
      ...formatRow("server", client.transport.url),
    ]);
  });

  const principalCommand = program
    .command("principal")
    .description("put, show, list or revoke people, agents and services");

  addCommand(principalCommand, "put <id>", {
    summary: "create a principal, or replace or add to its grants",
    details:
      "Its tokens and keys stay. If this removes a grant, it lists the grant and asks. It warns of a role or an operation that the configuration lacks.",
    arguments: { id: "the principal's ID" },
    examples: [
      "principal put dana --kind human --role finance",
      "principal put dana --add --role legal",
    ],
  })
    .addOption(
      new Option("--kind <kind>", "what it is (required for a new principal)").choices([
        "human",
        "agent",
        "service",
      ]),
    )
    .option("--name <text>", "a name to show")
    .option("--email <address>", "where notifications go")
    .option("--manager <name>", "the ID, alias or email address of its manager")
    .option("--role <role>", "a role it reviews in (repeatable)", collectValues)
    .option("--alias <name>", "its name in another system (repeatable)", collectValues)
    .option("--proposes <pattern>", "operations it may propose (repeatable)", collectValues)
    .option("--reads <pattern>", "operations whose reviews it may see (repeatable)", collectValues)
    .option(
      "--operates <pattern>",
      "operations it may settle and retry (repeatable)",
      collectValues,
    )
    .option("--writes-contexts <pattern>", "context keys it may write (repeatable)", collectValues)
    .option("--relays-for <pattern>", "principals it may act for (repeatable)", collectValues)
    .option("--administrator", "it reads, operates and grants everything, and reviews nothing")
    .option("--auditor", "it reads every review, and the history of grants and configurations")
    .option("--add", "keep its other grants")
    .option("--yes", "do not ask before removing grants")
    .action(async (id: string, { json, add, yes, role, alias, ...grants }: PutOptions) => {
      const { updatePrincipal } = await import("../principal-update.ts");
      const principal = await updatePrincipal(
        id,
        { ...grants, ...(role && { roles: role }), ...(alias && { aliases: alias }) },
        { add, yes },
      );
      printResult({ json }, principal, formatPrincipal);
    });

  addCommand(principalCommand, "show <id>", {
    summary: "show a principal's grants and keys",
    arguments: { id: "the principal's ID" },
  }).action(async (id: string, options: OutputOptions) =>
    printResult(options, await createClient().admin.getPrincipal(id), formatPrincipal),
  );

  addCommand(principalCommand, "list", {
    summary: "list all principals",
  }).action(async (options: OutputOptions) => {
    const { admin } = createClient();
    const principals: Principal[] = [];
    let after: string | undefined;
    do {
      const page = await admin.listPrincipals(after);
      principals.push(...page.principals);
      after = page.next ?? undefined;
    } while (after);
    printResult(options, { principals }, () => formatPrincipalList(principals));
  });

  addCommand(principalCommand, "revoke <id>", {
    summary: "revoke all of a principal's grants, tokens and keys",
    details: "Its sessions and links end, and its unclaimed approvals are void.",
    arguments: { id: "the principal's ID" },
  }).action(async (id: string, options: OutputOptions) =>
    printResult(options, await createClient().admin.revokePrincipal(id), () => [
      `${id} has no grants, tokens or keys now.`,
    ]),
  );
}
