import { execFile } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { promisify } from "node:util";
import { startDestination } from "../support/destination.ts";
import { type Stack, startStack } from "../support/stack.ts";

export const runCommand = promisify(execFile);

/** Creates a principal with a token and a registered key, which can both sign and send. */
export async function createSigningPrincipal(
  stack: Stack,
  id: string,
  grants: Parameters<Stack["createPrincipal"]>[1],
  { privateKey, publicKey } = generateKeyPairSync("ed25519"),
) {
  const countersign = await stack.createPrincipal(id, grants);
  await stack.admin.admin.putKey(id, "k1", publicKey.export({ format: "jwk" }));
  const { temporal, ledger } = stack.services;
  return { temporal, countersign, key: privateKey, keyId: "k1", principal: id, ledger: ledger.id };
}

/** Runs the real `temporal` command against the stack's server. */
export async function runTemporalCli({ temporal }: Stack, ...args: string[]) {
  return (await runCommand(temporal.cliPath, [...args, "--address", temporal.address])).stdout;
}

/** Starts the event listing scenario, with one signing reviewer for each key type. */
export async function startListingFixture() {
  const site = await startDestination();
  const stack = await startStack({
    policies: { listing: { rule: "everyone", roles: ["facts", "copy"] } },
    destinations: { site: site.definition },
    operations: { publish: { policy: "listing", destination: "site" } },
  });
  const p256 = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return {
    site,
    stack,
    bot: await stack.createPrincipal("bot", { kind: "agent", proposes: ["publish"] }),
    fay: await createSigningPrincipal(stack, "fay", { kind: "human", roles: ["facts"] }),
    cal: await createSigningPrincipal(stack, "cal", { kind: "human", roles: ["copy"] }, p256),
  };
}
