import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";

// The shell execs the program and leaves a watchdog that kills their process group at EOF on stdin.
// That pipe closes when the program exits, and when this process exits for any reason.
const supervisorScript = `
  exec 3<&0
  (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
  exec "$@" </dev/null 3<&-`;

/** Starts a program that cannot outlive this process, and that the terminal's Ctrl-C does not reach. */
export function spawnSupervised(
  program: string,
  args: string[],
  cwd: string,
): ChildProcessWithoutNullStreams {
  // On Windows, Node puts its children in a job object that terminates with it.
  return process.platform === "win32"
    ? spawn(program, args, { cwd, windowsHide: true })
    : spawn("/bin/sh", ["-c", supervisorScript, "countersign", program, ...args], {
        cwd,
        detached: true,
      });
}
