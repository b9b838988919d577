import { z } from "zod";
import { Context, ContextWrite } from "../../domain/api/context.ts";
import { Instruction } from "../../domain/api/requests.ts";
import { eraseContextHistory, readContext, writeContext } from "../../ledger/index.ts";
import type { Api } from "../api.ts";

const ContextWriteResult = Context.pick({ revision: true });

export function addContextRoutes(api: Api): void {
  const { ledger } = api.services;
  const path = "/v1/contexts/{key}";

  api.addRoute({
    method: "PUT",
    path,
    summary: "With `writesContexts`, write a context's facts",
    body: ContextWrite,
    reply: ContextWriteResult,
    handle: ({ viewer, params, body }) => writeContext(ledger, viewer, params.key, body),
  });

  api.addRoute({
    method: "GET",
    path,
    summary:
      "Read a context's current facts, as its writer or as a proposer of an operation that lists it",
    reply: Context,
    handle: ({ viewer, params }) => readContext(ledger, viewer, params.key),
  });

  api.addRoute({
    method: "DELETE",
    path,
    summary:
      "With `writesContexts`, delete a context, which blocks its dependents until it is written again",
    query: ContextWrite.omit({ facts: true }),
    reply: ContextWriteResult,
    handle: ({ viewer, params, query }) => writeContext(ledger, viewer, params.key, query),
  });

  api.addRoute({
    method: "POST",
    path: `${path}/erasure`,
    summary: "Erase the facts of a context's old revisions",
    isAdminOnly: true,
    body: Instruction.partial(),
    reply: z.object({ erased: z.int() }),
    handle: ({ viewer, params }) => eraseContextHistory(ledger, viewer, params.key),
  });
}
