import { setTimeout as sleep } from "node:timers/promises";
import { Connection } from "@temporalio/client";
import { Problem } from "../domain/problem.ts";
import type { Services } from "./services.ts";

const grpcStatusCodes = { notFound: 5, permissionDenied: 7, unauthenticated: 16 };
const rpcTimeoutMs = 5000;
const retryDelayMs = 500;

/** Throws `invalid` for wrong settings, and `unavailable` for an error that outlasts `retryTimeoutMs`. */
export async function checkTemporalConnection(
  services: Services,
  retryTimeoutMs = 0,
): Promise<void> {
  const deadline = Date.now() + retryTimeoutMs;
  const { namespace } = services.temporal.options;
  for (;;) {
    // Disables the SDK's retries, which would report a rejected certificate as an exceeded deadline.
    const connection = Connection.lazy({ ...services.connection, interceptors: [] });
    try {
      await connection.withDeadline(Date.now() + rpcTimeoutMs, () =>
        connection.workflowService.describeNamespace({ namespace }),
      );
      return;
    } catch (error) {
      const problem = toProblem(error, connection.options.address, namespace);
      if (problem.code !== "unavailable" || Date.now() >= deadline) throw problem;
    } finally {
      await connection.close();
    }
    await sleep(retryDelayMs);
  }
}

function toProblem(error: unknown, address: string, namespace: string): Problem {
  const { code, details, message } = error as Error & { code?: number; details?: string };
  const cause = (details ?? message).replace(/[.\s]*(Resolution note:.*)?$/s, "");
  if (code === grpcStatusCodes.notFound) {
    return new Problem(
      "invalid",
      `Temporal has no namespace ${namespace}. Create it, or set TEMPORAL_NAMESPACE.`,
    );
  }
  if (code === grpcStatusCodes.permissionDenied || code === grpcStatusCodes.unauthenticated) {
    return new Problem(
      "invalid",
      `Temporal refuses access to the namespace ${namespace}: ${cause}. Check TEMPORAL_API_KEY and TEMPORAL_NAMESPACE.`,
    );
  }
  return new Problem(
    "unavailable",
    `Temporal cannot be reached at ${address}: ${cause}. Check TEMPORAL_ADDRESS and the TEMPORAL_TLS settings.`,
  );
}
