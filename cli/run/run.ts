import { constants } from "node:os";
import { z } from "zod";
import { hasErrorCode } from "../../client/error.ts";
import { type GateCall, IncompleteError, isJsonEqual } from "../../client/gate/call.ts";
import { runGatedCall } from "../../client/gate/gate.ts";
import { type Action, Countersign, type GateResult, NothingHappened } from "../../client/index.ts";
import { Problem } from "../../domain/problem.ts";
import { Id } from "../../domain/values.ts";
import { exitCodes } from "../exit-codes.ts";
import { readOptions, TimeoutOption } from "../option-validation.ts";
import { printToStderr, sanitizeLine } from "../output/terminal.ts";
import { describeFileChange } from "./files.ts";
import { capturePipedInput, type PipedInput } from "./piped-input.ts";
import { handleSignals, runProcess } from "./process.ts";
import { buildCommandProposal, CommandPayload, type CommandProposal } from "./proposal.ts";
import { type CommandLocation, locateInRepository } from "./repository.ts";

const RunOptions = z.object({
  operation: Id,
  target: z.string().optional(),
  file: z.array(z.string()).default([]),
  attach: z.array(z.string()).default([]),
  id: Id.optional(),
  again: z.boolean().optional(),
  title: z.string().optional(),
  description: z.string().optional(),
  onBehalfOf: z.string().optional(),
  harmless: z
    .array(
      z
        .string()
        .regex(/^[1-9]\d*$/, "must be an exit code above 0")
        .transform(Number),
    )
    .default([]),
  allowEdits: z.boolean().optional(),
  timeout: TimeoutOption.optional(),
});
type RunOptions = z.infer<typeof RunOptions>;

/** `countersign run`. Logs to stderr, because the command owns stdout. Returns the exit code. */
export async function runCommand(command: string[], rawOptions: unknown): Promise<number> {
  const options = readOptions(RunOptions, rawOptions);
  const client = new Countersign();
  const input = await capturePipedInput();
  const location = await resolveLocation(client, options);
  const proposal = await buildCommandProposal(command, location, input, options);
  const { payload } = proposal;
  const interruptController = new AbortController();
  const lateInput = input.type === "idle" ? input.lateInput : undefined;
  const stopSignal = AbortSignal.any([
    interruptController.signal,
    ...(lateInput ? [lateInput] : []),
  ]);
  const removeSignalHandlers = handleSignals((signal) => interruptController.abort(signal));
  const call = buildGateCall(proposal, input, options, stopSignal);
  let lastLoggedSummary: string | undefined;
  try {
    const result = await runGatedCall(client, {
      ...call,
      onWaiting({ id, explanation: { summary } }) {
        if (summary !== lastLoggedSummary) logMessage(`${summary} ${client.link(id)}`);
        lastLoggedSummary = summary;
      },
    });
    if (lateInput?.aborted) logMessage(lateInput.reason);
    // A later run under the same ID may have replaced this one's plan.
    const mismatch =
      result.edited && findActionMismatch(result.edited, call.request.target, payload, options);
    return reportResult(result, Boolean(options.id) && !mismatch, options);
  } catch (error) {
    if (lateInput?.aborted)
      throw new Problem("invalid", `The command did not run. ${lateInput.reason}`);
    if (!interruptController.signal.aborted) throw error;
    logMessage("Stopped. The command did not run, and running it again joins its review.");
    return 128 + constants.signals[interruptController.signal.reason as NodeJS.Signals];
  } finally {
    removeSignalHandlers();
  }
}

/** With `--id`, a step may resume in another checkout, so its directory is relative to the repository. */
async function resolveLocation(client: Countersign, { id }: RunOptions): Promise<CommandLocation> {
  const absolute = { directory: process.cwd() };
  if (id === undefined) return absolute;
  const [location = absolute, review] = await Promise.all([
    locateInRepository(),
    client.get(id).catch((error) => {
      if (!hasErrorCode(error, "not-found")) throw error;
    }),
  ]);
  const { data: proposed } = CommandPayload.safeParse(review?.packet?.action.payload);
  // Version 0.1 proposed absolute directories, and such a review keeps its approvals.
  if (proposed?.directory === absolute.directory) return absolute;
  const formatLocation = ({ directory, repository }: CommandLocation): string =>
    repository ? `${directory} of ${repository}` : directory;
  if (proposed && formatLocation(proposed) !== formatLocation(location))
    logMessage(
      `Review ${id} is for the directory ${formatLocation(proposed)}, so its approvals do not count for ${formatLocation(location)}.`,
    );
  return location;
}

function buildGateCall(
  { payload, attachments }: CommandProposal,
  input: PipedInput,
  options: RunOptions,
  signal: AbortSignal,
): GateCall<{ exitCode: 0 }> {
  const { operation, id, again, timeout, description, onBehalfOf } = options;
  const [program = ""] = payload.command;
  const { target = program, title = `Run ${program}` } = options;
  return {
    request: { operation, target, payload, attachments, title, description, onBehalfOf },
    // Excludes `files` and `input`, so that a new plan revises the review of the old one.
    identity: [payload.command, payload.directory],
    id,
    again,
    againHint: "",
    timeout,
    signal,
    shutdown: signal,
    objection(approved, { packet }) {
      const mismatch = findActionMismatch(approved, target, payload, options);
      if (mismatch) return mismatch;
      // Reviewers approve the text that they see, which a revision can change without its hash.
      if (!isJsonEqual(packet?.action.attachments ?? [], attachments ?? []))
        return "Its attachments are not those of this run.";
      return describeFileChange(payload.files);
    },
    async run(approved, operationId) {
      // Check again: a file may have changed, or a signal arrived, during the claim.
      const blocker =
        (await describeFileChange(payload.files)) ??
        (signal.aborted && "It was stopped before it started.");
      if (blocker) throw new NothingHappened(blocker);
      const { command } = CommandPayload.parse(approved.payload);
      logMessage(`Approved. Running ${JSON.stringify(command)} in ${process.cwd()}`);
      const exitStatus = await runProcess(command, operationId, input);
      if (exitStatus.exitCode === 0 && input.type === "idle" && input.lateInput.aborted)
        throw new IncompleteError("The command was stopped, and exited with 0 without its input.");
      if (exitStatus.exitCode === 0) return { exitCode: 0 };
      if (exitStatus.exitCode === null)
        throw new Error(`The command was ended by ${exitStatus.signal}.`);
      const ErrorClass = options.harmless.includes(exitStatus.exitCode)
        ? NothingHappened
        : IncompleteError;
      throw new ErrorClass(`The command exited with ${exitStatus.exitCode}.`);
    },
  };
}

function findActionMismatch(
  approved: Action,
  target: string,
  proposed: CommandPayload,
  { allowEdits }: RunOptions,
): string | undefined {
  const { data: approvedPayload } = CommandPayload.safeParse(approved.payload);
  const stripArguments = ({ command, ...rest }: CommandPayload): unknown => [command[0], rest];
  if (
    !approvedPayload ||
    approved.target !== target ||
    !isJsonEqual(stripArguments(approvedPayload), stripArguments(proposed))
  )
    return "Its target, program, directory, files or input are not those of this run.";
  if (allowEdits || isJsonEqual(approvedPayload, proposed)) return undefined;
  return "Its arguments are not those of this run, which was started without --allow-edits.";
}

function reportResult(
  { status, message, review }: GateResult<unknown>,
  isSameStep: boolean,
  { id }: RunOptions,
): number {
  logMessage(status === "pending" ? message : `${message} ${review.link}`);
  if (status === "succeeded") return exitCodes.ok;
  // Only `--id` proves that this is the same step; without it, a script must not continue as if it had run.
  if (status === "already-ran" && isSameStep) return exitCodes.ok;
  if (!id && !["pending", "unknown", "refused"].includes(status))
    logMessage("To ask for a new review, add --again.");
  return status === "already-ran" ? exitCodes.refused : exitCodes[status];
}

function logMessage(text: string): void {
  printToStderr(`countersign: ${sanitizeLine(text)}`);
}
