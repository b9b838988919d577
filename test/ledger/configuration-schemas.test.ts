import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { expect, test } from "vitest";
import { setUpLedger } from "../support/ledger.ts";

const { clients, buildConfiguration, configureAndPropose } = setUpLedger();

function buildConfigurationWithSchemas(schemas: object[]) {
  const operations = schemas.map((schema, index) => [
    `tool${index}`,
    { policy: "listing", destination: "site", schema },
  ]);
  return { ...buildConfiguration(), operations: Object.fromEntries(operations) };
}

test("the event loop runs between the compilations of 500 schemas", async () => {
  const validSchemas = Array.from({ length: 500 }, (_, maximum) => ({ maximum }));
  // The last schema fails the request before any database query could yield.
  const configuration = buildConfigurationWithSchemas([...validSchemas, { maximun: 1 }]);
  let isFinished = false;
  const outcome = clients.admin.admin
    .applyConfiguration(configuration)
    .catch((error) => error)
    .finally(() => {
      isFinished = true;
    });
  let turnCount = 0;
  for (; !isFinished; turnCount += 1) await yieldToEventLoop();
  expect(await outcome).toMatchObject({
    code: "invalid",
    message: expect.stringMatching(/^\/operations\/tool500\/schema: .*"maximun"/),
  });
  expect(turnCount).toBeGreaterThanOrEqual(validSchemas.length);
});

test("a review under a pattern with a lookahead survives a change of its operation", async () => {
  const schema = { properties: { code: { pattern: "^(?=.*\\d)\\w+$" } } };
  const review = await configureAndPropose({
    operation: { schema },
    proposal: { payload: { code: "a1" } },
  });
  const changed = buildConfiguration({ operation: { schema: { ...schema, required: ["code"] } } });
  expect(await clients.admin.admin.applyConfiguration(changed)).toMatchObject({
    changed: true,
    reopens: 0,
  });
  expect(await review.runWorkflow()).toMatchObject({ round: 1, status: "pending" });
});
