import {
  ConfigurationHistoryQuery,
  ConfigurationVersion,
  createHistoryPageSchema,
  GrantHistoryQuery,
  GrantVersion,
  RoleHistoryQuery,
  RoleTenure,
} from "../../domain/api/history.ts";
import { readConfigurationHistory, readGrantHistory, readRoleHistory } from "../../ledger/index.ts";
import type { Api } from "../api.ts";

export function addHistoryRoutes(api: Api): void {
  const { ledger } = api.services;
  const access = { method: "GET", isAdminOnly: true, allowsAuditors: true } as const;

  api.addRoute({
    ...access,
    path: "/v1/history/roles",
    summary: "List who held each role and when, and who granted and removed it",
    query: RoleHistoryQuery,
    reply: createHistoryPageSchema(RoleTenure),
    handle: ({ query }) => readRoleHistory(ledger, query),
  });

  api.addRoute({
    ...access,
    path: "/v1/history/grants",
    summary: "List each version of the principals' grants, and who made it",
    query: GrantHistoryQuery,
    reply: createHistoryPageSchema(GrantVersion),
    handle: ({ query }) => readGrantHistory(ledger, query),
  });

  api.addRoute({
    ...access,
    path: "/v1/history/configurations",
    summary: "List each version of the configuration without secrets, and who applied it",
    query: ConfigurationHistoryQuery,
    reply: createHistoryPageSchema(ConfigurationVersion),
    handle: ({ query }) => readConfigurationHistory(ledger, query),
  });
}
