import type { Step } from "../domain/execution/next-step.ts";
import { resolvePrincipalId } from "../domain/policy/identity.ts";
import {
  type CommandResult,
  getOnBehalfOf,
  type RequestCommand,
} from "../domain/review/commands/command.ts";
import type { ReviewInputs } from "../domain/review/inputs.ts";
import type { ReviewSnapshot } from "../domain/review/snapshot.ts";
import type { SignalPayload } from "./messages.ts";
import { buildProgress, type ProgressServices } from "./progress.ts";

/** Describes a committed request to its review's workflow. Like `dispatch.ts`, it runs outside workflows. */
export function buildSignalPayload(
  services: ProgressServices,
  request: RequestCommand,
  committed: CommandResult & ReviewSnapshot & { inputs: ReviewInputs; next?: Step },
): SignalPayload {
  const { next, inputs, refusal, notCounted } = committed;
  const { sender } = request;
  const alias = getOnBehalfOf(request);
  const actor =
    alias === undefined
      ? { principal: sender }
      : { principal: resolvePrincipalId(inputs, alias), via: sender };
  const hasProgressHint = next?.step === "wait" && ["propose", "decide"].includes(request.type);
  const hints = {
    publishWithin: next?.step === "publish" ? next.limit : undefined,
    progress: hasProgressHint ? buildProgress(services, committed) : undefined,
  };
  if (request.type !== "decide") return { cause: request.type, ...actor, ...hints };
  const { id, digest, role, verdict } = request.body;
  const code = typeof notCounted === "object" ? notCounted.code : refusal?.code;
  const counted = !refusal && !notCounted;
  return { ...actor, role, verdict, counted, code, id, digest, ...hints };
}
