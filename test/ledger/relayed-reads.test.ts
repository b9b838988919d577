import { expect, test } from "vitest";
import { setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { clients, configureAndPropose, updateGrants } = setUpLedger();

test("a relay reads what the person reviews, and nothing that their other grants open", async () => {
  const { ci } = clients;
  const { id } = await configureAndPropose();
  const countVisible = async (onBehalfOf?: string) => [
    (await ci.list({ onBehalfOf })).reviews.length,
    Math.sign((await ci.events({ onBehalfOf })).events.length),
  ];
  expect(await ci.get(id, { onBehalfOf: "chat:fay" })).toEqual(await clients.fay.get(id));
  expect(await countVisible("chat:fay")).toEqual([1, 1]);

  // The relay itself, another role, a reader, an operator and the proposer.
  for (const onBehalfOf of [undefined, "lee", "rita", "olga", "bot"]) {
    await expectRefusal(ci.get(id, { onBehalfOf }), "not-found");
    expect(await countVisible(onBehalfOf)).toEqual([0, 0]);
  }
  await updateGrants("ci", { relaysFor: ["cal", "admin"] });
  for (const onBehalfOf of ["fay", "admin", "nobody"])
    await expectRefusal(
      ci.get(id, { onBehalfOf }),
      "forbidden",
      "is no reviewer that ci relays for",
    );
  await expectRefusal(clients.sam.list({ onBehalfOf: "fay" }), "forbidden");
  const query = { onBehalfOf: "cal" };
  await expectRefusal(
    ci.transport.request("GET", `/v1/reviews/${id}/record`, { query }),
    "invalid",
  );
});
