import { afterAll, beforeAll, describe, onTestFinished } from "vitest";
import { startDatabases, type TestDatabases } from "../support/database.ts";
import { type Fixture, readFixtures } from "./fixture.ts";
import { restoreLedger } from "./restore.ts";

export interface ReleaseSuite {
  fixture: Fixture;
  reviewIds: string[];
  createDatabase(): Promise<string>;
  /** Opens a new copy of the frozen ledger, and closes it when the current test ends. */
  openLedgerCopy(): ReturnType<typeof restoreLedger>;
}

/** Calls `defineTests` in a `describe` block for each frozen release. */
export function describeEachRelease(defineTests: (suite: ReleaseSuite) => void): void {
  let databases: TestDatabases;
  beforeAll(async () => {
    databases = await startDatabases();
  });
  afterAll(() => databases.stop());

  for (const fixture of readFixtures()) {
    describe(`a ledger written by ${fixture.version}`, () =>
      defineTests({
        fixture,
        reviewIds: Object.keys(fixture.reviews),
        createDatabase: () => databases.create(),
        async openLedgerCopy() {
          const copy = await restoreLedger(databases, fixture);
          onTestFinished(copy.stop);
          return copy;
        },
      }));
  }
}
