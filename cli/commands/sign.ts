import { generateKeyPairSync, randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import type { Command } from "commander";
import type { Decision } from "../../domain/api/requests.ts";
import type { Verdict } from "../../domain/policy/verdict.ts";
import { Problem } from "../../domain/problem.ts";
import { createClient } from "../api-client.ts";
import { describeCommand } from "../help.ts";

interface SignOptions extends Omit<Decision, "id"> {
  id?: string;
  key: string;
  keyId?: string;
  principal?: string;
  ledger?: string;
  lasts: string;
}

/** For the help text. Importing the `Verdict` schema would load zod for every command. */
const verdicts: Record<Verdict, true> = {
  approve: true,
  reject: true,
  ask: true,
  answer: true,
  retract: true,
};

export function addSignCommands(program: Command): void {
  describeCommand(program.command("keygen"), {
    summary: "write a new private key for signed decisions, and print its public key",
    details: "The key is Ed25519, and the public key is printed as a JWK.",
    examples: ["keygen desk.pem > desk.pub.json"],
  })
    .argument("<file>", "where to write the private key, as PEM; it must not exist")
    .action(async (file: string) => {
      const { privateKey, publicKey } = generateKeyPairSync("ed25519");
      const pem = privateKey.export({ type: "pkcs8", format: "pem" });
      await writeFile(file, pem, { flag: "wx", mode: 0o600 }).catch(({ code }) => {
        const cause = code === "EEXIST" ? "already exists" : `cannot be written (${code})`;
        throw new Problem("invalid", `${file} ${cause}.`);
      });
      console.log(JSON.stringify(publicKey.export({ format: "jwk" })));
    });

  describeCommand(program.command("sign"), {
    summary: "print a signed decision, as the input of the Temporal signal `decision`",
    details:
      'The output is `{"jws": "…"}`. It asks the server whose key this is, unless --principal, --key-id and --ledger are given. The digest is never looked up: it is `digest` in `show --json`.',
    examples: ['sign E17 --key desk.pem --digest "$DIGEST" --role facts --verdict approve'],
  })
    .argument("<review>", "the review's ID")
    .requiredOption("--key <file>", "the private key, as PEM")
    .requiredOption("--digest <digest>", "the whole digest of the packet that was reviewed")
    .requiredOption("--role <role>", "the role to decide in")
    .requiredOption("--verdict <verdict>", `one of ${Object.keys(verdicts).join(", ")}`)
    .option("--reason <text>", "the reason, which Temporal's history will hold too")
    .option("--provenance <kind>", "human, ai-assisted or automated")
    .option("--on-behalf-of <person>", "the ID or alias of the person who decided")
    .option("--id <id>", "the decision's ID, to read it back by (default: random)")
    .option("--lasts <duration>", "how long the signature is valid", "1h")
    .option("--principal <id>", "whom the key is registered to")
    .option("--key-id <id>", "the name that it is registered under")
    .option("--ledger <id>", "the ledger's ID")
    .action(async (review: string, options: SignOptions) => {
      const { key: file, keyId, principal, ledger, lasts, id = randomUUID(), ...rest } = options;
      const { readText } = await import("../json-input.ts");
      const { findSigner, signDecision } = await import("../../client/signing.ts");
      const key = await readText(file);
      const signer = keyId && principal && ledger ? { key, keyId, principal, ledger } : undefined;
      if (!signer && (keyId ?? principal ?? ledger) !== undefined)
        throw new Problem(
          "invalid",
          "--principal, --key-id and --ledger must be specified together.",
        );
      const message = await signDecision(
        signer ?? (await findSigner(createClient(), key)),
        review,
        { id, ...rest },
        { lasts },
      );
      console.log(JSON.stringify(message));
    });
}
