import { WorkItem, WorkList, WorkListQuery } from "../../domain/api/work-list.ts";
import { readWorkItem, readWorkList } from "../../ledger/index.ts";
import type { Api } from "../api.ts";

export function addWorkListRoutes(api: Api): void {
  const { ledger } = api.services;

  api.addRoute({
    method: "GET",
    path: "/v1/work-list",
    summary: "List the reviews that need you as their operator",
    query: WorkListQuery,
    reply: WorkList,
    handle: ({ viewer, query }) => readWorkList(ledger, viewer, query),
  });

  api.addRoute({
    method: "GET",
    path: "/v1/work-list/{id}",
    summary: "Read what an operator must do about one review",
    reply: WorkItem,
    handle: ({ viewer, params }) => readWorkItem(ledger, viewer, params.id),
  });
}
