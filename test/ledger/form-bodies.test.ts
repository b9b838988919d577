import { test } from "vitest";
import { setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const { configureAndPropose } = setUpLedger();

test("a payload that a form cannot express is refused before anyone reviews it", async () => {
  const destination = { bodyFormat: "form" };
  const proposal = { payload: { "items[0]": 1 } };
  await expectRefusal(configureAndPropose({ destination, proposal }), "invalid", "has a bracket");
  const review = await configureAndPropose({ destination });
  await expectRefusal(review.revise({ payload: [1] }), "invalid", "must be an object");
});
