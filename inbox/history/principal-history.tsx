import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { GrantVersion, HistoryResult, Names } from "../../client/index.ts";
import { compareGrants, formatPrincipalName } from "../../domain/presentation/history.ts";
import { countersign } from "../api.ts";
import { Card } from "../components/card.tsx";
import { EmptyState, LoadError, Loading } from "../components/feedback.tsx";
import { InlineText } from "../content/text.tsx";
import { Link } from "../shell/router.tsx";
import { ValidityLines } from "./validity.tsx";

export interface HistoryProps {
  query: Record<string, string>;
}

/** `placeholder` replaces the content until there is a `result`. */
function useHistory<Entry>(
  queryKey: unknown[],
  fetchHistory: (signal: AbortSignal) => Promise<HistoryResult<Entry>>,
): { result?: HistoryResult<Entry>; placeholder: ReactNode } {
  const { data, error, refetch } = useQuery({
    queryKey: ["history", ...queryKey],
    queryFn: ({ signal }) => fetchHistory(signal),
  });
  return {
    result: data,
    placeholder: error ? <LoadError error={error} retry={refetch} /> : <Loading />,
  };
}

export function RoleHistory({ query }: HistoryProps): ReactNode {
  const { result, placeholder } = useHistory(["roles", query], (signal) =>
    countersign.history.listRoles(query, { signal }),
  );
  if (!result) return placeholder;
  if (result.entries.length === 0)
    return (
      <EmptyState icon="search" title={`Nobody held ${query.role ? "this" : "any"} role then`}>
        <p>A policy can also assign a role for a single review. That review names its reviewers.</p>
      </EmptyState>
    );
  const tenures = result.entries.toSorted((a, b) => a.role.localeCompare(b.role));
  return Array.from(
    Map.groupBy(tenures, ({ role }) => role),
    ([role, holders]) => (
      <Card key={role} title={`The role ${role}`}>
        <ul className="history-entries">
          {holders.map((tenure) => (
            <li key={`${tenure.principal} ${tenure.start.at} ${tenure.end?.at}`}>
              <Link
                href={`/history/grants?${new URLSearchParams({ principal: tenure.principal })}`}
              >
                <b>
                  <InlineText text={formatPrincipalName(tenure.principal, tenure.name)} />
                </b>
              </Link>
              <ValidityLines validity={tenure} names={result.names} verbs={["Given", "Removed"]} />
            </li>
          ))}
        </ul>
      </Card>
    ),
  );
}

export function GrantHistory({ query }: HistoryProps): ReactNode {
  const { result, placeholder } = useHistory(["grants", query], (signal) =>
    countersign.history.listGrants(query, { signal }),
  );
  if (!result) return placeholder;
  if (result.entries.length === 0)
    return (
      <EmptyState icon="search" title="No access had been given by then">
        <p>Choose a later date.</p>
      </EmptyState>
    );
  return Array.from(
    Map.groupBy(result.entries, ({ principal }) => principal),
    ([id, versions]) => {
      const name = versions.findLast(({ grants }) => grants.name)?.grants.name;
      return (
        <Card key={id} title={<InlineText text={formatPrincipalName(id, name)} />}>
          <ul className="history-entries">
            {versions.toReversed().map((entry) => (
              <GrantEntry key={entry.version} entry={entry} names={result.names} />
            ))}
          </ul>
        </Card>
      );
    },
  );
}

function GrantEntry({ entry, names }: { entry: GrantVersion; names: Names }): ReactNode {
  const { added, removed, kept } = compareGrants(entry);
  const isFirst = !entry.previousGrants;
  const groups = { [isFirst ? "Created as" : "Gained"]: added, Lost: removed, Kept: kept };
  return (
    <li>
      {Object.entries(groups)
        .filter(([, phrases]) => phrases.length > 0)
        .map(([label, phrases]) => (
          <p key={label}>
            <b>{label}:</b> <InlineText text={phrases.join("; ")} />
          </p>
        ))}
      <ValidityLines
        validity={entry}
        names={names}
        verbs={[isFirst ? "Created" : "Changed", "Replaced"]}
      />
    </li>
  );
}
