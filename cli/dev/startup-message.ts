import type { Countersign } from "../../client/index.ts";
import { defaultPort } from "../../client/transport.ts";
import type { Configuration } from "../../domain/config/configuration.ts";
import { listPolicyNames } from "../../domain/config/operation.ts";
import { listRoles } from "../../domain/config/policy.ts";
import { matchesAnyPattern } from "../../domain/patterns.ts";
import { bootstrapAdministratorId, isRevoked } from "../../domain/principal.ts";
import { applyStyle, commandName, sanitizeLine } from "../output/terminal.ts";
import { type DevEnvironment, getAdminTokenPath } from "./dev.ts";

interface SignInLinks {
  /** The administrator's. */
  signInLink: string;
  /** By ID, for the first people in the configuration. */
  signInLinks: Record<string, string>;
}

type StartupInfo = Pick<DevEnvironment, "url" | "temporalAddress" | "temporalUiUrl" | "applied"> &
  SignInLinks;

const maxSignInLinks = 10;

export async function issueSignInLinks(
  { admin }: Countersign,
  { principals = {} }: Configuration,
): Promise<SignInLinks> {
  const people = Object.entries(principals).filter(([, { kind }]) => kind === "human");
  const signInLinks: Record<string, string> = {};
  for (const [id] of people.slice(0, maxSignInLinks))
    if (!isRevoked(await admin.getPrincipal(id)))
      signInLinks[id] = (await admin.signInLink(id)).url;
  return { signInLink: (await admin.signInLink(bootstrapAdministratorId)).url, signInLinks };
}

/** Formats the URLs and example commands that are printed once `countersign dev` is ready. */
export function formatStartupMessage(
  info: StartupInfo,
  configuration: Configuration,
  dataDirectory: string,
): string[] {
  const { url, applied } = info;
  const tokenExpression = process.env.COUNTERSIGN_ADMIN_TOKEN
    ? '"$COUNTERSIGN_ADMIN_TOKEN"'
    : `$(cat ${quoteShellArgument(getAdminTokenPath(dataDirectory))})`;
  return [
    applyStyle("bold", "Countersign is ready. Ctrl-C stops it, and nothing is lost."),
    "",
    `  Inbox and API  ${url}`,
    `  Sign in        ${info.signInLink}`,
    ...Object.entries(info.signInLinks).map(([id, link]) => `  ${`  as ${id}`.padEnd(14)} ${link}`),
    `  Temporal UI    ${info.temporalUiUrl}`,
    `  Temporal       ${info.temporalAddress}`,
    `  Data           ${sanitizeLine(dataDirectory)}`,
    ...(applied.reopens > 0
      ? ["", `The configuration has changed. Open rounds reopened: ${applied.reopens}.`]
      : []),
    ...(applied.revokes
      ? ["", `Revoked, since the configuration no longer has them: ${applied.revokes.join(", ")}.`]
      : []),
    "",
    "In another terminal, become the administrator:",
    "",
    ...(url.endsWith(`:${defaultPort}`) && !process.env.COUNTERSIGN_URL
      ? []
      : [`  export COUNTERSIGN_URL=${url}`]),
    `  export COUNTERSIGN_TOKEN=${tokenExpression}`,
    ...formatQuickStart(configuration),
    "",
  ];
}

function formatQuickStart({ operations, policies, principals = {} }: Configuration): string[] {
  const [exampleName = "", operation] =
    Object.entries(operations).find(([operationName]) => operationName === "run") ??
    Object.entries(operations)[0] ??
    [];
  if (!operation) return [];
  const roles = new Set(
    listPolicyNames(operation).flatMap((name) => listRoles(policies[name] ?? {})),
  );
  const proposalCommand =
    exampleName === "run"
      ? "run -- echo hello"
      : `propose --operation ${exampleName} --target first --payload '{}'`;
  const formatProposal = (id: string): string =>
    `  COUNTERSIGN_TOKEN=$(${commandName} token issue ${id}) ${commandName} ${proposalCommand}`;
  const [proposerId] =
    Object.entries(principals).find(([, { proposes }]) =>
      matchesAnyPattern(proposes, exampleName),
    ) ?? [];
  if (proposerId)
    return [
      "",
      "Propose an action:",
      "",
      formatProposal(proposerId),
      "",
      "Then open a reviewer's link above, and decide.",
    ];
  return [
    "",
    "An administrator neither proposes nor reviews. Add a reviewer and a proposer, and try it:",
    "",
    `  ${commandName} principal put me --kind human${[...roles].map((role) => ` --role ${role}`).join("")}`,
    `  ${commandName} principal put script --kind service --proposes ${exampleName}`,
    `  ${commandName} link me`,
    formatProposal("script"),
    "",
    "Then open the link that `link me` printed, and decide.",
  ];
}

function quoteShellArgument(text: string): string {
  return /^[\w./][\w./-]*$/.test(text) ? text : `'${sanitizeLine(text).replaceAll("'", "'\\''")}'`;
}
