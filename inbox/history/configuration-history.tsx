import { useInfiniteQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import type { Configuration, ConfigurationVersion, Json, Names } from "../../client/index.ts";
import { formatSettingPath, formatSettingValue } from "../../domain/presentation/history.ts";
import { presentValue } from "../../domain/presentation/present-value.ts";
import { formatConditions } from "../../domain/presentation/route-conditions.ts";
import { countersign } from "../api.ts";
import { Card } from "../components/card.tsx";
import { EmptyState, LoadError, Loading } from "../components/feedback.tsx";
import { describeStages } from "../components/labels.ts";
import { InlineText } from "../content/text.tsx";
import { ViewContent } from "../content/view.tsx";
import type { HistoryProps } from "./principal-history.tsx";
import { ValidityLines } from "./validity.tsx";

export function ConfigurationHistory({ query }: HistoryProps): ReactNode {
  const { data, error, refetch, hasNextPage, fetchNextPage } = useInfiniteQuery({
    queryKey: ["history", "configuration", query],
    queryFn: ({ pageParam: after, signal }) =>
      countersign.history.listConfigurations({ ...query, after }, { signal }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ next }) => next,
  });
  if (!data) return error ? <LoadError error={error} retry={refetch} /> : <Loading />;
  if (data.pages[0]?.entries.length === 0)
    return (
      <EmptyState icon="search" title="Countersign had not been set up by then">
        <p>Choose a later date.</p>
      </EmptyState>
    );
  return (
    <>
      {data.pages.flatMap(({ entries, names }) =>
        entries.map((entry) => <VersionCard key={entry.version} entry={entry} names={names} />),
      )}
      {hasNextPage && (
        <button type="button" className="load-more" onClick={() => fetchNextPage()}>
          Show earlier versions
        </button>
      )}
    </>
  );
}

function VersionCard({ entry, names }: { entry: ConfigurationVersion; names: Names }): ReactNode {
  const configuration = entry.configuration as Configuration;
  return (
    <Card title={`Version ${entry.version}`}>
      <div className="card-body stack compact">
        <ValidityLines validity={entry} names={names} verbs={["Applied", "Replaced"]} />
        <h3 className="divider">Who had to approve</h3>
        <ApprovalRules configuration={configuration} />
        {entry.differences.length > 0 && <h3 className="divider">What this version changed</h3>}
        <ul className="stack compact">
          {entry.differences.map((difference) => (
            <DifferenceItem key={difference.pointer} {...difference} />
          ))}
        </ul>
        <ValueDetails summary="The whole configuration" value={entry.configuration} />
      </div>
    </Card>
  );
}

function ApprovalRules({ configuration }: { configuration: Configuration }): ReactNode {
  const operations = Object.entries(configuration.operations);
  if (operations.length === 0) return <p className="muted">Nothing could be proposed.</p>;
  return (
    <ul className="stack compact">
      {operations.map(([name, { policy }]) => {
        const routes = typeof policy === "string" ? [{ use: policy }] : policy;
        const sentences = routes.map((route, index) => {
          const { budget, use } = route;
          const conditions = [
            ...formatConditions(route),
            ...(budget ? [`the total in ${budget.period} stays within ${budget.limit}`] : []),
          ];
          const condition =
            conditions.length > 0
              ? `If ${conditions.join(" and ")}`
              : index
                ? "Otherwise"
                : "Always";
          return `${condition}: ${describeRoute(use ? configuration.policies[use] : undefined)}`;
        });
        return (
          <li key={name}>
            <b>{name}</b>
            {[...new Set(sentences)].map((sentence) => (
              <p key={sentence}>
                <InlineText text={sentence} />
              </p>
            ))}
          </li>
        );
      })}
    </ul>
  );
}

function describeRoute(policy: Configuration["policies"][string] | undefined): string {
  if (!policy) return "refused.";
  const { proposerMayApprove, editorMayApprove, override, assignees = {} } = policy;
  return [
    `${describeStages(policy)}.`,
    ...Object.keys(assignees).map((role) => `The role ${role} is assigned for each review.`),
    proposerMayApprove && "Proposers may approve their own proposals.",
    editorMayApprove && "Editors may approve their own edits.",
    override && `In an emergency, ${override.roles.join(" or ")} may override.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function DifferenceItem({
  pointer,
  before,
  after,
}: ConfigurationVersion["differences"][number]): ReactNode {
  const [beforeText, afterText] = [before, after].map(formatSettingValue);
  const verb = before === undefined ? "added" : after === undefined ? "removed" : "changed";
  const isInline = beforeText && afterText;
  const isHidden = beforeText === afterText;
  return (
    <li>
      <InlineText text={`${formatSettingPath(pointer)}: `} />
      <b>
        <InlineText text={isInline && !isHidden ? `${beforeText} → ${afterText}` : verb} />
      </b>
      {isInline && isHidden && <span className="muted"> (the value is hidden)</span>}
      {!isInline && before !== undefined && <ValueDetails summary="Before" value={before} />}
      {!isInline && after !== undefined && <ValueDetails summary="After" value={after} />}
    </li>
  );
}

/** Renders `value` only once it is opened: a configuration can be a megabyte. */
function ValueDetails({ summary, value }: { summary: string; value: Json }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && <ViewContent view={presentValue(value)} />}
    </details>
  );
}
