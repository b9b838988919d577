import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ReviewFilter } from "../../client/index.ts";
import type { Credentials } from "./credentials.ts";
import type { Effect } from "./destination.ts";
import type { FirstStep, Outcome } from "./resume.ts";
import type { RecordedRequest } from "./service.ts";
import type { ReviewSnapshot } from "./snapshot.ts";

/** What one release produced on one database engine. Each key is one JSON file. */
export interface FixtureData {
  /** The clock, the event feed and the notification channels at the time of the freeze. */
  state: { time: string; feed: { cursor: string; digest: string }; channels: object[] };
  credentials: Credentials;
  reviews: Record<string, ReviewSnapshot>;
  lists: { principal: string; filter: ReviewFilter; reviewIds: string[] }[];
  requests: RecordedRequest[];
  signals: { reviewId: string; jws: string }[];
  /** What the destination had applied at the time of the freeze. */
  effects: Effect[];
  /** The results of resume.ts under the release itself, by review ID. */
  steps: Record<string, FirstStep>;
  outcomes: Record<string, Outcome>;
}

export interface Fixture extends FixtureData {
  version: string;
  ledgerSql: string;
  /** Holds `stream.jsonl`, and `<review ID>.json` for some of the reviews. */
  recordsDirectory: string;
}

export const fixturesDirectory = join(import.meta.dirname, "fixtures");

/** Reads every frozen release for the engine that `TEST_DATABASE` selects. */
export function readFixtures(engine = process.env.TEST_DATABASE ?? "sqlite"): Fixture[] {
  const versions = readdirSync(fixturesDirectory).filter((name) => !name.startsWith("."));
  if (versions.length === 0) throw new Error(`${fixturesDirectory} holds no frozen release.`);
  return versions.map((version) => {
    const directory = join(fixturesDirectory, version, engine);
    const readText = (name: string) => readFileSync(join(directory, name), "utf8");
    const data = readdirSync(directory)
      .filter((name) => name.endsWith(".json"))
      .map((name) => [name.replace(/\.json$/, ""), JSON.parse(readText(name))]);
    return {
      ...Object.fromEntries(data),
      version,
      ledgerSql: readText("ledger.sql"),
      recordsDirectory: join(directory, "records"),
    };
  });
}

/** `records` maps the name of each exported file to its text. */
export function writeFixture(
  directory: string,
  { ledgerSql, records, data }: { ledgerSql: string; records: object; data: FixtureData },
): void {
  mkdirSync(join(directory, "records"), { recursive: true });
  writeFileSync(join(directory, "ledger.sql"), ledgerSql);
  for (const [name, text] of Object.entries(records))
    writeFileSync(join(directory, "records", name), text);
  for (const [name, value] of Object.entries(data))
    writeFileSync(join(directory, `${name}.json`), formatJson(value));
}

/** Puts each top-level entry on one line: compact, and searchable by review ID. */
function formatJson(value: object): string {
  if (Array.isArray(value))
    return `[\n${value.map((item) => JSON.stringify(item)).join(",\n")}\n]\n`;
  const lines = Object.entries(value).map(
    ([key, item]) => `${JSON.stringify(key)}:${JSON.stringify(item)}`,
  );
  return `{\n${lines.join(",\n")}\n}\n`;
}
