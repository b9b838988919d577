import { Worker } from "@temporalio/worker";
import { sanitizeArguments, sanitizeHeaders } from "./untrusted-payloads.ts";

type CreateSandbox = (typeof Worker)["createWorkflowCreator"];
type HandleActivation = Worker["handleActivation"];

/** Temporal's worker, with two changes that the SDK has no option for. Tests cover both, for SDK upgrades. */
export class HardenedWorker extends Worker {
  /**
   * Workflow code gets no timeout. The SDK's is 5 seconds of wall-clock time, so a process that was
   * only paused exceeds it, and Node can then crash. Any timeout also starts a thread for each call.
   */
  protected static override createWorkflowCreator(
    ...[bundle, options, logger]: Parameters<CreateSandbox>
  ): ReturnType<CreateSandbox> {
    const optionsWithoutTimeout = { ...options, isolateExecutionTimeoutMs: undefined as never };
    return Worker.createWorkflowCreator(bundle, optionsWithoutTimeout, logger);
  }

  /** Sanitizes what any client on the namespace can send, before the SDK decodes it. */
  protected override handleActivation(
    ...[workflow, task]: Parameters<HandleActivation>
  ): ReturnType<HandleActivation> {
    for (const { initializeWorkflow: start, signalWorkflow, doUpdate } of task.activation.jobs) {
      const message = signalWorkflow ?? doUpdate;
      if (message) message.input = sanitizeArguments(message.input);
      if (start) start.arguments = sanitizeArguments(start.arguments);
      const carrier = message ?? start;
      if (carrier) carrier.headers = sanitizeHeaders(carrier.headers);
    }
    return super.handleActivation(workflow, task);
  }
}
