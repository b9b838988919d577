import type { Command } from "commander";
import { createClient } from "../api-client.ts";
import { addCommand } from "../options.ts";
import { formatTable } from "../output/layout.ts";
import { formatPrincipal } from "../output/principal-text.ts";
import { type OutputOptions, printResult } from "../output/terminal.ts";

type IssueOptions = OutputOptions & { lasts?: string };

export function addCredentialCommands(program: Command): void {
  const tokenCommand = program
    .command("token")
    .description("issue, list or revoke a principal's tokens");

  addCommand(tokenCommand, "issue <principal>", {
    summary: "print a new token",
    details: "Only the token is printed, and it cannot be shown again.",
    arguments: { principal: "the principal's ID" },
    examples: ["token issue ci --lasts 90d"],
  })
    .option("--lasts <duration>", "its lifetime, such as 24h or 90d (default: until it is revoked)")
    .action(async (id: string, { json, lasts }: IssueOptions) =>
      printResult({ json }, await createClient().admin.issueToken(id, { lasts }), (issued) => [
        issued.token,
      ]),
    );

  addCommand(tokenCommand, "list <principal>", {
    summary: "list a principal's tokens, by ID",
    details: "Sessions and unused sign-in links are included.",
    arguments: { principal: "the principal's ID" },
  }).action(async (id: string, options: OutputOptions) =>
    printResult(options, await createClient().admin.listTokens(id), ({ tokens }) =>
      formatTable(
        ["ID", "PURPOSE", "ISSUED", "EXPIRES"],
        tokens.map(({ id, purpose, issuedAt, expiresAt }) => [
          id,
          purpose,
          issuedAt,
          expiresAt ?? "never",
        ]),
      ),
    ),
  );

  addCommand(tokenCommand, "revoke <principal> <token-id>", {
    summary: "revoke one token, session or sign-in link",
    arguments: { principal: "the principal's ID", "token-id": "the ID that `token list` prints" },
  }).action(async (id: string, tokenId: string, options: OutputOptions) => {
    await createClient().admin.revokeToken(id, tokenId);
    printResult(options, { revoked: tokenId }, () => [`The token ${tokenId} is revoked.`]);
  });

  const keyCommand = program
    .command("key")
    .description("add or revoke a public key for signed decisions");

  addCommand(keyCommand, "add <principal> <key-id> <file>", {
    summary: "register an Ed25519 or P-256 public key, as JWK or PEM",
    details:
      "A private key is refused before anything is sent. A principal may have several keys, so rotate by adding one before revoking the other.",
    arguments: {
      principal: "the principal's ID",
      "key-id": "a name for the key, which signatures give as `kid`",
      file: "the public key",
    },
    examples: ["key add desk 2030-a desk.pub.json"],
  }).action(async (id: string, keyId: string, file: string, options: OutputOptions) => {
    const { readPublicKey } = await import("../public-key-file.ts");
    printResult(
      options,
      await createClient().admin.putKey(id, keyId, await readPublicKey(file)),
      formatPrincipal,
    );
  });

  addCommand(keyCommand, "revoke <principal> <key-id>", {
    summary: "revoke one key",
    details: "Decisions that are already recorded still count.",
    arguments: { principal: "the principal's ID", "key-id": "the key's name" },
  }).action(async (id: string, keyId: string, options: OutputOptions) =>
    printResult(options, await createClient().admin.revokeKey(id, keyId), formatPrincipal),
  );

  addCommand(program, "link <principal>", {
    summary: "print a link that signs a person in to the inbox, once",
    details:
      "Whoever holds the unused link can sign in as that principal, for a session of 30 days. It is refused for a revoked principal.",
    arguments: { principal: "the principal's ID" },
    examples: ["link dana --lasts 2h"],
  })
    .option("--lasts <duration>", "how long it can be used (default: 24h)")
    .action(async (id: string, { json, lasts }: IssueOptions) =>
      printResult({ json }, await createClient().admin.signInLink(id, { lasts }), ({ url }) => [
        url,
      ]),
    );
}
