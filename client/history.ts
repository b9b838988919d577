import type {
  ConfigurationHistoryQuery,
  ConfigurationVersion,
  GrantHistoryQuery,
  GrantVersion,
  HistoryPage,
  RoleHistoryQuery,
  RoleTenure,
} from "../domain/api/history.ts";
import type { CallOptions, Transport } from "./transport.ts";

/** Every entry that matches, with the current names of those who made the changes. */
export type HistoryResult<Entry> = Omit<HistoryPage<Entry>, "next">;

/**
 * Roles, grants and configurations as they were at any time. It requires an auditor or an administrator.
 *
 * @example
 * const holders = await countersign.history.listRoles({ role: "finance", at: "2030-05-17" });
 */
export class History {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /**
   * Who held each role and when, and who granted and removed it.
   *
   * @example
   * ```ts
   * const { entries } = await countersign.history.listRoles({ role: "owner", at: "2030-05-17" });
   * ```
   */
  listRoles(
    query: RoleHistoryQuery = {},
    options?: CallOptions,
  ): Promise<HistoryResult<RoleTenure>> {
    return this.#readAllPages("roles", query, options);
  }

  /** Each version of the principals' grants: by principal, then oldest first. */
  listGrants(
    query: GrantHistoryQuery = {},
    options?: CallOptions,
  ): Promise<HistoryResult<GrantVersion>> {
    return this.#readAllPages("grants", query, options);
  }

  /** One page of the configuration's versions, newest first. Values that could be secret are hidden. */
  listConfigurations(
    query: ConfigurationHistoryQuery = {},
    options?: CallOptions,
  ): Promise<HistoryPage<ConfigurationVersion>> {
    return this.#transport.request("GET", "/v1/history/configurations", { ...options, query });
  }

  async #readAllPages<Entry>(
    subject: string,
    query: RoleHistoryQuery | GrantHistoryQuery,
    options?: CallOptions,
  ): Promise<HistoryResult<Entry>> {
    const pages: HistoryPage<Entry>[] = [];
    let { after } = query;
    do {
      const page = await this.#transport.request<HistoryPage<Entry>>(
        "GET",
        `/v1/history/${subject}`,
        {
          ...options,
          query: { ...query, after },
        },
      );
      pages.push(page);
      after = page.next ?? undefined;
    } while (after);
    return {
      entries: pages.flatMap(({ entries }) => entries),
      names: Object.assign({}, ...pages.map(({ names }) => names)),
    };
  }
}
