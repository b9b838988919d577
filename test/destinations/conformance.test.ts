import { expect, test } from "vitest";
import { checkConformance, type Subject } from "../../connectors/conformance/index.ts";
import type { Destination } from "../../connectors/destination.ts";
import { createHttpSubject } from "./support.ts";

async function getFailureReasons(subject: Subject) {
  return (await checkConformance(subject)).map(({ reason }) => reason).join("\n");
}

/** Wraps a conforming destination so that `method` returns `reported` instead of `actual`. */
async function createMisreportingSubject(
  method: "send" | "lookup" | "fence",
  actual: string,
  reported: string,
): Promise<Subject> {
  const subject = await createHttpSubject();
  return {
    ...subject,
    async open(proxy) {
      const destination = await subject.open(proxy);
      const misreportResult = async (...args: Parameters<Destination["send"]>) => {
        const { result } = await destination[method]!(...args);
        return { result: result === actual ? reported : result };
      };
      return { ...destination, [method]: misreportResult };
    },
  };
}

test.each([
  ["send", "unknown", "unsent", "a send that returned unsent was 1"],
  ["send", "unknown", "refused", "a send that returned refused was 1"],
  ["send", "unknown", "applied", "a send that returned applied was 0"],
  ["lookup", "absent", "applied", "the lookup of an operation that was never sent was applied"],
  ["lookup", "applied", "absent", "the lookup of an operation with 1 effects was absent"],
  ["lookup", "unknown", "absent", "the lookup's result was absent"],
  ["fence", "unknown", "fenced", "the fence's result was fenced"],
] as const)(
  "a %s that reports %s as %s fails the suite",
  async (method, actual, reported, reason) => {
    expect(
      await getFailureReasons(await createMisreportingSubject(method, actual, reported)),
    ).toContain(reason);
  },
);

test.each([
  ["ignores idempotency keys", "the number of effects after a resend was 2"],
  ["ignores fences", "With hold at turn 1 of the send, the number of effects after a fence was 1"],
] as const)("a server that %s fails the suite", async (defect, reason) => {
  expect(await getFailureReasons(await createHttpSubject(defect))).toContain(reason);
});

test("a destination that bypasses the proxy fails the suite", async () => {
  const subject = await createHttpSubject();
  const failures = await getFailureReasons({
    ...subject,
    open: () => subject.open(subject.server),
  });
  expect(failures).toContain("did not pass through the proxy");
});
