import type { Command } from "commander";
import { CountersignError } from "../../client/error.ts";
import { collectValues } from "../options.ts";

export function addMcpCommands(program: Command): void {
  program
    .command("mcp")
    .description("proxy an MCP server, and gate its tools")
    .usage("--name NAME --gate TOOL [options] -- COMMAND [ARGUMENT...] | URL")
    .argument("<server...>", "the command that starts the server, or its Streamable HTTP address")
    .passThroughOptions()
    .requiredOption(
      "--name <name>",
      "tells reviewers which server this is, such as orders-production; targets are NAME/TOOL",
    )
    .requiredOption(
      "--gate <tool[=operation]>",
      "a tool to gate; * is a wildcard; repeatable, and the first match counts",
      collectValues,
    )
    .option("--operation <name>", "the operation of a --gate that names none", "run")
    .option("--timeout <duration>", "answer that the call is pending after this long", "45s")
    .option(
      "--harmless <pattern>",
      "an error text that means nothing happened, such as 'Access denied*'; repeatable",
      collectValues,
    )
    .option("--no-record", "keep the tools' results and errors out of the record")
    .action(async (server: string[], options: unknown) => {
      const { serveGateway } = await import("../mcp/serve.ts").catch((error) => {
        if (
          error.code !== "ERR_MODULE_NOT_FOUND" ||
          !error.message.includes("@modelcontextprotocol/")
        )
          throw error;
        throw new CountersignError(
          "invalid",
          "The gateway needs two more packages: npm install @modelcontextprotocol/client @modelcontextprotocol/server",
        );
      });
      process.exitCode = await serveGateway(server, options);
    });
}
