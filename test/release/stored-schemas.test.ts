import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { verifyRecord } from "../../domain/verification/record.ts";
import { Manifest } from "../../domain/verification/record-format.ts";
import { readFixtures } from "./fixture.ts";

// The tightest possible request limits: no value passes, and the request schemas cannot be loaded.
vi.mock("../../domain/values.ts", async (importOriginal) => {
  const refusing = (await import("zod")).z.string().max(0);
  const names = ["Id", "Alias", "Digest", "Pattern", "Pointer", "Time", "Duration"];
  return {
    ...(await importOriginal<object>()),
    ...Object.fromEntries(names.map((name) => [name, refusing])),
  };
});
vi.mock("../../domain/api/requests.ts", () => {
  throw new Error("A stored schema depends on the request schemas.");
});

test.for(readFixtures())(
  "tighter request limits leave the records of $version valid",
  async (fixture) => {
    const lines = readFileSync(join(fixture.recordsDirectory, "stream.jsonl"), "utf8")
      .trim()
      .split("\n");
    const verifiedIds: string[] = [];
    for (const value of lines.map((line) => JSON.parse(line))) {
      if ("manifest" in value) Manifest.parse(value);
      else verifiedIds.push((await verifyRecord(value)).state.id);
    }
    expect(verifiedIds.sort()).toEqual(Object.keys(fixture.reviews).sort());
  },
);
