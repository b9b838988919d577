import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { memo, type ReactNode, useCallback, useEffect, useState } from "react";
import type { Display, Packet, Review, RoundView } from "../../client/index.ts";
import { comparePackets } from "../../domain/presentation/packet-parts.ts";
import { countersign } from "../api.ts";
import { Card } from "../components/card.tsx";
import { LoadError, Loading } from "../components/feedback.tsx";
import { useWording } from "../components/person.tsx";
import { Differences } from "../content/changes.tsx";
import { observeVisibility } from "../content/visibility.ts";
import { markRoundViewed, unmarkRoundViewed, useViewedRoundsKey } from "./last-viewed-round.ts";
import type { ReviewWithPacket } from "./types.ts";

interface RoundChangesProps {
  from: Packet;
  to: Packet;
  display?: Display;
}

const RoundChanges = memo(function RoundChanges({
  from,
  to,
  display,
}: RoundChangesProps): ReactNode {
  return (
    <Differences
      differences={comparePackets(from, to, display)}
      emptyMessage="The action and its facts are the same in both rounds."
    />
  );
});

function useRound(id: string, round: number): UseQueryResult<RoundView> {
  return useQuery({
    queryKey: ["round", id, round],
    queryFn: ({ signal }) => countersign.round(id, round, { signal }),
    staleTime: Infinity,
    gcTime: 10_000,
  });
}

/** Compares any two rounds. Defaults to `lastViewedRound` and the round of `snapshot`. */
export function Comparison({
  snapshot,
  lastViewedRound,
}: {
  snapshot: Review;
  lastViewedRound?: number;
}): ReactNode {
  const [from, setFrom] = useState(lastViewedRound ?? snapshot.round - 1);
  const [to, setTo] = useState(snapshot.round);
  const [before, after] = [useRound(snapshot.id, from), useRound(snapshot.id, to)];
  const failedQuery = [before, after].find(({ error }) => error);
  const rounds = Array.from({ length: snapshot.round }, (_, index) => snapshot.round - index);

  const renderRoundSelect = (
    label: string,
    value: number,
    setRound: (round: number) => void,
  ): ReactNode => (
    <select
      aria-label={label}
      value={value}
      onChange={({ target }) => setRound(Number(target.value))}
    >
      {rounds.map((round) => (
        <option key={round} value={round}>
          Round {round}
        </option>
      ))}
    </select>
  );
  const isSinceLastView = from === lastViewedRound && to === snapshot.round;
  const storageKey = useViewedRoundsKey(snapshot.id);
  const observeEnd = useCallback(
    (element: Element | null) =>
      observeVisibility(element, () => markRoundViewed(storageKey, from, to)),
    [storageKey, from, to],
  );
  return (
    <Card
      title={isSinceLastView ? "What changed since you last looked" : "What changed between rounds"}
      className="comparison"
      toolbar={
        rounds.length > 2 && (
          <>
            {renderRoundSelect("From round", from, setFrom)} →{" "}
            {renderRoundSelect("To round", to, setTo)}
          </>
        )
      }
    >
      {failedQuery?.error ? (
        <LoadError error={failedQuery.error} retry={failedQuery.refetch} />
      ) : before.data && after.data ? (
        before.data.packet && after.data.packet ? (
          <>
            <RoundChanges
              from={before.data.packet}
              to={after.data.packet}
              display={snapshot.display}
            />
            {isSinceLastView && <div ref={observeEnd} />}
          </>
        ) : (
          <p className="card-body muted">The content of one of these rounds was erased.</p>
        )
      ) : (
        <Loading />
      )}
    </Card>
  );
}

interface NewerRoundCardProps {
  snapshot: ReviewWithPacket;
  latest: ReviewWithPacket;
  showRound: (review: Review) => void;
}

export function NewerRoundCard({ snapshot, latest, showRound }: NewerRoundCardProps): ReactNode {
  const { formatSentence } = useWording(latest.names);
  const storageKey = useViewedRoundsKey(snapshot.id);
  // This card replaces the comparison, perhaps before it was read.
  useEffect(() => unmarkRoundViewed(storageKey, snapshot.round), [storageKey, snapshot.round]);
  return (
    <Card title="This review changed while you were reading" className="newer-round">
      <div className="card-body" id="newer-round" tabIndex={-1}>
        <p role="alert">
          Round {latest.round} opened because {formatSentence(latest.openedCause)}. This page still
          shows round {snapshot.round}, which can no longer be approved. Whatever you typed is kept.
        </p>
        <button type="button" className="primary" onClick={() => showRound(latest)}>
          Continue with round {latest.round}
        </button>
      </div>
      <RoundChanges from={snapshot.packet} to={latest.packet} display={latest.display} />
    </Card>
  );
}
