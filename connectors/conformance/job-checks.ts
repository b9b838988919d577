import { assertOneOf } from "./assertions.ts";
import { type Check, type Fixture, type Subject, withFixture } from "./fixture.ts";

function defineJobCheck(
  name: string,
  runCheck: (fixture: Fixture, subject: Subject) => Promise<void>,
): Check {
  return {
    name,
    async run(subject) {
      if (!subject.finishJobs) return;
      await withFixture(subject, async (fixture) => {
        assertOneOf("the send's result", await fixture.startSend(), ["accepted"]);
        await runCheck(fixture, subject);
      });
    },
  };
}

export const jobChecks: Check[] = [
  defineJobCheck("a job is not applied before its effect", async (fixture, subject) => {
    const pollResult = await fixture.poll();
    const hasEffect = (await subject.effects(fixture.operation.reviewId)) > 0;
    const allowed = hasEffect ? ["running", "applied"] : ["running"];
    assertOneOf("the poll of an unfinished job", pollResult, allowed);
  }),
  defineJobCheck(
    "a finished job is applied at every poll, on any worker",
    async (fixture, subject) => {
      await fixture.countEffects();
      assertOneOf("the poll of a finished job", await fixture.poll(), ["applied"]);
      const { host, port } = fixture.proxy;
      const otherDestination = await subject.open({ host, port });
      try {
        const pollResult = await fixture.poll(otherDestination);
        assertOneOf("the poll by a newly opened destination", pollResult, ["applied"]);
      } finally {
        await otherDestination.close?.();
      }
      assertOneOf("the number of effects after polls", await fixture.countEffects(), [1]);
    },
  ),
  defineJobCheck("a poll that gets no response does not end the job", async (fixture) => {
    await fixture.proxy.refuse();
    assertOneOf("the poll of an unreachable server", await fixture.poll(), ["unknown"]);
    await fixture.proxy.accept();
    await fixture.countEffects();
    void fixture.proxy.inject({ kind: "drop-after" });
    assertOneOf("the poll whose response was lost", await fixture.poll(), ["unknown", "applied"]);
    assertOneOf("the next poll", await fixture.poll(), ["applied"]);
  }),
  {
    name: "an action that stops partway is incomplete",
    async run(subject) {
      if (!subject.incompleteAction) return;
      const assertIncomplete = async ({ send, lookup }: Fixture): Promise<void> => {
        assertOneOf("the result of an action that stops partway", await send(), ["incomplete"]);
        assertOneOf("the lookup of an incomplete action", await lookup(), [
          "incomplete",
          "unknown",
        ]);
      };
      await withFixture(subject, assertIncomplete, subject.incompleteAction.bind(subject));
    },
  },
];
