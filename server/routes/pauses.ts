import { PauseList, PauseRequest, ResumeRequest } from "../../domain/api/pause.ts";
import { attachNames, listPauses, pauseSending, resumeSending } from "../../ledger/index.ts";
import type { Api } from "../api.ts";

export function addPauseRoutes(api: Api): void {
  const { ledger, log } = api.services;

  api.addRoute({
    method: "GET",
    path: "/v1/pauses",
    summary: "List the pauses in force",
    reply: PauseList,
    handle: async ({ viewer }) => ({
      pauses: await attachNames(ledger, await listPauses(ledger, viewer)),
    }),
  });

  api.addRoute({
    method: "PUT",
    path: "/v1/pauses/{operation}",
    summary:
      "As an operator, stop all sends and claims of an operation, or with `*` of every operation",
    body: PauseRequest,
    reply: PauseList,
    async handle({ viewer, params: { operation }, body }) {
      await pauseSending(ledger, viewer, operation, body.reason);
      log.info({ operation, sender: viewer.id }, "Sending paused");
      return { pauses: await listPauses(ledger, viewer) };
    },
  });

  api.addRoute({
    method: "DELETE",
    path: "/v1/pauses/{operation}",
    summary: "As an operator, end the pause of an operation, or the pause of `*`",
    body: ResumeRequest,
    reply: PauseList,
    async handle({ viewer, params: { operation }, body }) {
      await resumeSending(ledger, viewer, operation, body.reason);
      log.info({ operation, sender: viewer.id }, "Sending resumed");
      return { pauses: await listPauses(ledger, viewer) };
    },
  });
}
