import { randomUUID } from "node:crypto";
import { assertOneOf } from "./assertions.ts";
import {
  type Check,
  type Fixture,
  injectFaultAtEachTurn,
  type Subject,
  withFixture,
} from "./fixture.ts";
import { jobChecks } from "./job-checks.ts";

const allowedEffectCounts: Record<string, number[]> = {
  applied: [1],
  unsent: [0],
  refused: [0],
  unknown: [0, 1],
};

/** Asserts the main invariant: the reported results agree with the server's effect count. */
async function assertConsistentResult(
  sendResult: string,
  { countEffects, lookup }: Fixture,
): Promise<void> {
  assertOneOf("the send's result", sendResult, Object.keys(allowedEffectCounts));
  const effectCount = await countEffects();
  assertOneOf(
    `the number of effects of a send that returned ${sendResult}`,
    effectCount,
    allowedEffectCounts[sendResult] ?? [],
  );
  const allowed = effectCount === 1 ? ["applied"] : ["absent", "unknown"];
  assertOneOf(`the lookup of an operation with ${effectCount} effects`, await lookup(), allowed);
}

async function assertRecovery(
  subject: Subject,
  sendResult: string,
  fixture: Fixture,
): Promise<void> {
  await assertConsistentResult(sendResult, fixture);
  if (sendResult !== "unsent" && !subject.deduplicates) return;
  assertOneOf("the resend's result", await fixture.send(), ["applied"]);
  assertOneOf("the number of effects after a resend", await fixture.countEffects(), [1]);
}

export const checks: Check[] = [
  {
    name: "a send is applied, with one effect",
    run: (subject) =>
      withFixture(subject, async (fixture) => {
        assertOneOf("the send's result", await fixture.send(), ["applied"]);
        await assertConsistentResult("applied", fixture);
      }),
  },
  {
    name: "a refusal is reported, with no effect",
    async run(subject) {
      if (!subject.refusedAction) return;
      const assertRefusal = async (fixture: Fixture): Promise<void> => {
        assertOneOf("the send's result", await fixture.send(), ["refused"]);
        await assertConsistentResult("refused", fixture);
      };
      await withFixture(subject, assertRefusal, subject.refusedAction.bind(subject));
    },
  },
  {
    name: "an unreachable server gives no conclusive result",
    run: (subject) =>
      withFixture(subject, async (fixture) => {
        await fixture.proxy.refuse();
        const sendResult = await fixture.send();
        assertOneOf("the send's result", sendResult, ["unsent", "unknown"]);
        assertOneOf("the lookup's result", await fixture.lookup(), ["unknown"]);
        assertOneOf("the fence's result", await fixture.fence(), ["unknown"]);
        await fixture.proxy.accept();
        await assertRecovery(subject, sendResult, fixture);
      }),
  },
  ...(["drop-before", "drop-after"] as const).map((kind) => ({
    name: `a connection lost ${kind.slice("drop-".length)} delivery is reported accurately`,
    run: (subject: Subject) =>
      injectFaultAtEachTurn(subject, { kind }, (sendResult, fixture) =>
        assertRecovery(subject, sendResult, fixture),
      ),
  })),
  {
    name: "a slow send is applied, with one effect",
    run: (subject) =>
      injectFaultAtEachTurn(
        subject,
        { kind: "delay", milliseconds: 25 },
        async (sendResult, fixture) => {
          assertOneOf("the send's result", sendResult, ["applied"]);
          await assertConsistentResult(sendResult, fixture);
        },
      ),
  },
  {
    name: "a send that arrives after its timeout is reported accurately",
    run: (subject) =>
      injectFaultAtEachTurn(subject, { kind: "hold" }, async (sendResult, fixture) => {
        await fixture.proxy.release();
        await assertConsistentResult(sendResult, fixture);
      }),
  },
  {
    name: "a lookup finds its own operation, not another with the same action",
    run: (subject) =>
      withFixture(subject, async ({ send, lookup, operation }) => {
        await send();
        const lookupResult = await lookup({ ...operation, operationId: randomUUID() });
        assertOneOf("the lookup of an operation that was never sent", lookupResult, [
          "absent",
          "unknown",
        ]);
      }),
  },
  {
    name: "repeats have one effect, also when they are concurrent or reordered",
    async run(subject) {
      if (!subject.deduplicates) return;
      await withFixture(subject, async (fixture) => {
        await Promise.all(Array.from({ length: 5 }, () => fixture.send()));
        await assertRecovery(subject, "applied", fixture);
      });
      await injectFaultAtEachTurn(subject, { kind: "hold" }, async (_, fixture) => {
        await fixture.send();
        await fixture.proxy.release();
        await assertRecovery(subject, "unknown", fixture);
      });
    },
  },
  {
    name: "a fence stops a later send, and leaves an earlier one applied",
    async run(subject) {
      await withFixture(subject, async (fixture) => {
        const fenceResult = await fixture.fence();
        if (fenceResult === undefined) return;
        assertOneOf("the fence's result", fenceResult, ["fenced"]);
        assertOneOf("the repeated fence's result", await fixture.fence(), ["fenced"]);
        const sendResult = await fixture.send();
        assertOneOf("the number of effects after a fence", await fixture.countEffects(), [0]);
        await assertConsistentResult(sendResult, fixture);
        assertOneOf("the lookup after a fence", (await fixture.lookup()) ?? "missing", ["absent"]);
      });
      await withFixture(subject, async (fixture) => {
        await fixture.send();
        assertOneOf("the fence of an applied operation", await fixture.fence(), ["fenced"]);
        await assertConsistentResult("applied", fixture);
      });
    },
  },
  {
    name: "an in-flight send that was fenced and found absent is never applied",
    async run(subject) {
      if (!(await withFixture(subject, async (_, destination) => "fence" in destination))) return;
      await injectFaultAtEachTurn(subject, { kind: "hold" }, async (_, fixture) => {
        const isFailed =
          (await fixture.fence()) === "fenced" && (await fixture.lookup()) === "absent";
        await fixture.proxy.release();
        if (isFailed)
          assertOneOf("the number of effects after a fence", await fixture.countEffects(), [0]);
      });
    },
  },
  ...jobChecks,
];
