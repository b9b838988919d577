import { expect, test } from "vitest";
import {
  listReviewIds,
  type ReviewSnapshot,
  readReviewSnapshot,
  summarizeFeed,
} from "./snapshot.ts";
import { executeSql } from "./sql-dump.ts";
import { describeEachRelease } from "./suite.ts";

const derivedTextKeys = new Set([
  "version",
  "summary",
  "waitingFor",
  "whyNotApprove",
  "warnings",
  "why",
]);

/**
 * Returns a review's views with each sentence that no event stores replaced by a placeholder, since
 * its wording may change. Drops the fields outside `knownPaths`, which a later release has added.
 */
function normalizeViews({ events, ...views }: ReviewSnapshot, knownPaths: Set<string>): unknown {
  const storedSentences = new Set(
    events.flatMap(({ event }: any) => [event.why, event.notCounted]),
  );
  const maskText = (text: unknown) =>
    typeof text !== "string" || storedSentences.has(text) || text.trim() === ""
      ? text
      : "<derived text>";
  return JSON.parse(JSON.stringify(pickPaths(views, knownPaths)), (key, value) => {
    if (!derivedTextKeys.has(key)) return value;
    return Array.isArray(value) ? value.map(maskText) : maskText(value);
  });
}

/** Array indexes are not part of a path. */
function listPaths(value: unknown, path = ""): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => listPaths(item, path));
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) => [
    `${path}/${key}`,
    ...listPaths(child, `${path}/${key}`),
  ]);
}

function pickPaths(value: unknown, paths: Set<string>, path = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => pickPaths(item, paths, path));
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).filter(([key]) => paths.has(`${path}/${key}`));
  return Object.fromEntries(
    entries.map(([key, child]) => [key, pickPaths(child, paths, `${path}/${key}`)]),
  );
}

function adjustForFirstRelease(id: string, actual: ReviewSnapshot, expected: ReviewSnapshot): void {
  // Release 0.1.0 did not warn of identical actions.
  const { explanation } = actual.review;
  explanation.warnings = explanation.warnings.filter(
    (text) => !text.startsWith("An identical action"),
  );
  // Release 0.1.0 offered to revise a finished review that a workflow had awaited.
  if (id === "reply-pending")
    for (const { may } of Object.values<any>(expected.abilities))
      if (may?.includes("revise")) may.splice(may.indexOf("revise"), 1);
  // Release 0.1.0 offered to reconcile with a destination that has no lookup.
  if (id === "unknown-needs-operator")
    for (const { may } of [expected.review.you, expected.abilities.operator])
      may.splice(may.indexOf("reconcile"), 1);
  // Release 0.1.0 could not withdraw an action that awaited a resend.
  if (id === "running-backoff")
    for (const { may } of [
      expected.review.you,
      expected.abilities.operator,
      expected.abilities.proposer,
    ])
      may.push("withdraw");
}

describeEachRelease(({ fixture, createDatabase, openLedgerCopy }) => {
  test("returns every review, round, receipt and timeline as the release did", async () => {
    const { service } = await openLedgerCopy();
    const knownPaths = new Set(listPaths(Object.values(fixture.reviews)));
    const listPackets = ({ review, rounds }: ReviewSnapshot) =>
      [review, ...rounds].map(({ packet }) => packet);
    const serializeEvents = ({ events }: ReviewSnapshot) =>
      events.map(({ chain, seq, at, event, previous, hash, content }) =>
        JSON.stringify([chain, seq, at, event, previous, hash, content]),
      );

    for (const [id, expected] of Object.entries(fixture.reviews)) {
      const actual = await readReviewSnapshot(service, id);
      if (fixture.version === "0.1.0") adjustForFirstRelease(id, actual, expected);
      expect
        .soft(normalizeViews(actual, knownPaths), id)
        .toEqual(normalizeViews(expected, knownPaths));
      expect.soft(listPackets(actual), id).toEqual(listPackets(expected));
      expect.soft(serializeEvents(actual), id).toEqual(serializeEvents(expected));
    }
  });

  test("finds the same reviews through lists, filters and search", async () => {
    const { service } = await openLedgerCopy();
    for (const { principal, filter, reviewIds } of fixture.lists) {
      const actual = await listReviewIds(service.getClient(principal), filter);
      expect.soft(actual, `${principal}: ${JSON.stringify(filter)}`).toEqual(reviewIds);
    }
  });

  test("keeps every event's position in the feed", async () => {
    const { service } = await openLedgerCopy();
    expect(await summarizeFeed(service.admin)).toEqual(fixture.state.feed);
  });

  test("authenticates old tokens, unless they are revoked or expired", async () => {
    const { service } = await openLedgerCopy();
    const { tokens, revokedToken, expiringToken } = fixture.credentials;
    for (const principal of Object.keys(tokens))
      expect((await service.getClient(principal).me()).principal.id).toBe(principal);

    const getIdentity = (token: string) => service.getClient("operator", token).me();
    await expect(getIdentity(revokedToken)).rejects.toMatchObject({ code: "unauthenticated" });
    service.advanceClock(Date.parse(expiringToken.expiresAt) - Date.parse(service.getTime()) - 1);
    expect((await getIdentity(expiringToken.token)).principal.id).toBe("operator");
    service.advanceClock(1);
    await expect(getIdentity(expiringToken.token)).rejects.toMatchObject({
      code: "unauthenticated",
    });
  });

  test("is restored with its append-only triggers", async () => {
    const databaseUrl = await createDatabase();
    await executeSql(databaseUrl, fixture.ledgerSql);
    for (const statement of ["delete from events", "update events set hash = ''"])
      await expect(executeSql(databaseUrl, statement)).rejects.toThrow("append-only");
  });
});
