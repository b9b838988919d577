import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli } from "../support/cli.ts";
import { finishReviews } from "./resume.ts";
import { exportRecordStream } from "./snapshot.ts";
import { describeEachRelease } from "./suite.ts";

function parseJsonLines(text: string): any[] {
  return text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

describeEachRelease(({ fixture, reviewIds, openLedgerCopy }) => {
  const { recordKey } = fixture.credentials;
  const readExport = (name: string) => readFileSync(join(fixture.recordsDirectory, name), "utf8");
  const singleRecordFiles = readdirSync(fixture.recordsDirectory).filter((name) =>
    name.endsWith(".json"),
  );

  /** Runs `countersign verify` with the release's key pinned. */
  async function verifyExport(input: string) {
    const { stdout, stderr } = await runCli(["verify", "-", "--json", "--key", recordKey], {
      input,
    });
    expect(stdout, stderr).not.toBe("");
    const findings = parseJsonLines(stdout);
    return { verdict: findings.pop(), findings };
  }

  function getExpectedFinding(id: string) {
    const { review, events } = fixture.reviews[id]!;
    return {
      review: id,
      execution: review.execution.status,
      events: events.length,
      signedDecisions: fixture.signals.filter(({ reviewId }) => reviewId === id).length,
    };
  }

  test.for(singleRecordFiles)("verifies the old record %s", async (name) => {
    const { verdict } = await verifyExport(readExport(name));
    const expectedFinding = getExpectedFinding(name.replace(/\.json$/, ""));
    expect(verdict).toMatchObject({ verified: true, signer: recordKey, ...expectedFinding });
  });

  test("verifies the old stream", async () => {
    const { verdict, findings } = await verifyExport(readExport("stream.jsonl"));
    expect(verdict).toMatchObject({ verified: true, records: reviewIds.length, signer: recordKey });
    for (const id of reviewIds)
      expect(findings.find(({ review }) => review === id)).toMatchObject(getExpectedFinding(id));
  });

  test("refuses an old record in which a decision is altered", async () => {
    const altered = readExport("signed-decisions.json").replace('"approve"', '"reject"');
    const { verdict } = await verifyExport(altered);
    expect(verdict).toMatchObject({ verified: false, review: "signed-decisions" });
  });

  test("exports old and new events as records that verify under the old key", async () => {
    const { service, destination } = await openLedgerCopy();
    await finishReviews(service, destination, reviewIds);
    const stream = await exportRecordStream(service.admin);
    const { verdict, findings } = await verifyExport(stream);
    expect(verdict).toMatchObject({ verified: true, records: reviewIds.length, signer: recordKey });

    const records = parseJsonLines(stream);
    const listHashes = (events: { hash: string }[]) => events.map(({ hash }) => hash);
    for (const [id, { events: oldEvents }] of Object.entries(fixture.reviews)) {
      const { events } = records.find(({ review }) => review === id);
      expect(listHashes(events.slice(0, oldEvents.length)), id).toEqual(listHashes(oldEvents));
      const { status, execution } = fixture.outcomes[id]!;
      expect(findings.find(({ review }) => review === id)).toMatchObject({ status, execution });
    }

    const mixedRecord = await service.admin.record("partial-approval");
    expect((await verifyExport(JSON.stringify(mixedRecord))).verdict).toMatchObject({
      verified: true,
      execution: "succeeded",
    });
  });
});
