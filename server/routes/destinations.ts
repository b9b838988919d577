import { z } from "zod";
import { DestinationStatus } from "../../domain/api/destination-status.ts";
import { listDestinationStatuses, retryDestination } from "../../ledger/index.ts";
import type { Api } from "../api.ts";

const DestinationList = z.object({ destinations: z.array(DestinationStatus) });

export function addDestinationRoutes(api: Api): void {
  const { ledger, log } = api.services;
  api.addRoute({
    method: "GET",
    path: "/v1/destinations",
    summary: "Read the queue and circuit breaker of each destination that you operate",
    reply: DestinationList,
    handle: async ({ viewer }) => ({ destinations: await listDestinationStatuses(ledger, viewer) }),
  });

  api.addRoute({
    method: "POST",
    path: "/v1/destinations/{name}/retry",
    summary:
      "As an operator, try a destination now, without waiting for its circuit breaker or a backoff",
    reply: DestinationList,
    async handle({ viewer, params }) {
      await retryDestination(ledger, viewer, params.name);
      log.info({ destination: params.name, sender: viewer.id }, "Retry requested");
      return { destinations: await listDestinationStatuses(ledger, viewer) };
    },
  });
}
