import { execFile } from "node:child_process";
import { promisify } from "node:util";

export interface CommandLocation {
  /** Absolute, or relative to the root of a Git checkout. */
  directory: string;
  /** The host and path of the checkout's `origin`, if that is on another machine. */
  repository?: string;
}

/** A URL or Git's scp-like syntax. Captures the host and path, without any credentials or port. */
const remotePattern =
  /^(?:\w+:\/\/)?(?:.*@)?([^/:]+)(?::\d+\/|:(?!\/\/)\/?|\/)([^?#]+?)(?:\.git)?\/?$/;

/** The working directory as every checkout of its repository names it. Undefined outside of one. */
export async function locateInRepository(): Promise<CommandLocation | undefined> {
  const [prefix, origin] = await Promise.all([
    readGitOutput("rev-parse", "--show-prefix"),
    readGitOutput("config", "--get", "remote.origin.url"),
  ]);
  if (prefix === undefined) return undefined;
  const directory = `./${prefix}`.slice(0, -1);
  // Two repositories may number their pipelines alike, and must not share an approval.
  const [, host, path] = (origin?.includes(":") && remotePattern.exec(origin)) || [];
  return host ? { directory, repository: `${host}/${path}` } : { directory };
}

/** Undefined if Git fails or is not installed. */
function readGitOutput(...args: string[]): Promise<string | undefined> {
  return promisify(execFile)("git", args).then(
    ({ stdout }) => stdout.replace(/\n$/, ""),
    () => undefined,
  );
}
