import { type ReactNode, useState } from "react";
import type { TaskKind } from "../../client/index.ts";
import { LoadError, Loading } from "../components/feedback.tsx";
import { Icon } from "../components/icon.tsx";
import { formatCount } from "../components/labels.ts";
import { useDocumentTitle } from "../shell/router.tsx";
import { ChannelCard, useFailingChannels } from "./failing-channels.tsx";
import { DestinationCard, useFailingDestinations } from "./failing-destinations.tsx";
import { PauseButton, PauseCards, usePauses } from "./pauses.tsx";
import { useWorkList } from "./queries.ts";
import { kindLabels, TaskCards } from "./work-list.tsx";

export function OperationsPage(): ReactNode {
  useDocumentTitle("Operations");
  const [selectedKind, setSelectedKind] = useState<TaskKind>();
  const { counts, operations = [] } = useWorkList(undefined).pages?.[0] ?? {};
  const { pages, error, refetch, fetchNextPage } = useWorkList(selectedKind);
  const pauses = usePauses();
  const destinations = useFailingDestinations();
  const channels = useFailingChannels();
  const problems = [
    pauses?.length && "Sending is paused",
    destinations.length && `${formatCount(destinations.length, "destination")} failing`,
    channels.length && "Notifications failing",
  ].filter(Boolean);

  const renderFilter = (kind: TaskKind | undefined, label: string, count?: number): ReactNode => (
    <button
      key={label}
      type="button"
      aria-pressed={kind === selectedKind}
      onClick={() => setSelectedKind(kind)}
    >
      <b>{count?.toLocaleString("en") ?? "–"}</b> {label}
    </button>
  );
  return (
    <div className="operations-page">
      <header>
        <h1>Operations</h1>
        <PauseButton operations={operations} />
        <p role="status">
          {pages && error ? (
            <span className="error">Out of date: the last refresh failed.</span>
          ) : problems.length > 0 ? (
            <a className="warning" href="#delivery">
              <Icon name="warning" /> {problems.join(" · ")}
            </a>
          ) : (
            <span className="muted">What needs an operator, oldest first.</span>
          )}
        </p>
      </header>
      <section className="stack" aria-label="Reviews">
        <div className="kind-filters">
          {renderFilter(
            undefined,
            "All",
            counts && Object.values(counts).reduce((sum, count) => sum + count),
          )}
          {(Object.keys(kindLabels) as TaskKind[]).map((kind) =>
            renderFilter(kind, kindLabels[kind], counts?.[kind]),
          )}
        </div>
        {pages && <TaskCards key={selectedKind} pages={pages} fetchNextPage={fetchNextPage} />}
        {!pages && (error ? <LoadError error={error} retry={refetch} /> : <Loading />)}
      </section>
      <aside id="delivery" className="stack" aria-label="Delivery">
        <PauseCards />
        {destinations.map((destination) => (
          <DestinationCard key={destination.name} destination={destination} />
        ))}
        {channels.map((channel) => (
          <ChannelCard key={channel.name} channel={channel} />
        ))}
        {pauses && problems.length === 0 && (
          <p className="card card-body muted">
            <Icon name="check" /> Nothing is paused, and no action waits for a failing destination.
          </p>
        )}
      </aside>
    </div>
  );
}
