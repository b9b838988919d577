import * as fc from "fast-check";
import { expect, test } from "vitest";
import { formatView } from "../../cli/output/view-text.ts";
import { checkSchema } from "../../domain/api/validation.ts";
import { Display } from "../../domain/config/display.ts";
import { serializeSorted } from "../../domain/presentation/json.ts";
import { presentValue } from "../../domain/presentation/present-value.ts";
import { formatDisplayTitle } from "../../domain/presentation/title.ts";
import { formatViewInline } from "../../domain/presentation/view.ts";
import {
  createManifest,
  createPayments,
  createSql,
  createTerraformPlan,
  mail,
  paymentDisplay,
} from "../support/sample-payloads.ts";
import { formats, json, listLeaves, propertyOptions, rebuildValue } from "./arbitraries.ts";

const getReading = (payload, format?) =>
  presentValue(payload, format && { "/*": format }).entries[0].view.reading;

test("no view omits, alters or misplaces a value, and the CLI prints each", async () => {
  const seenKinds = new Set();
  await fc.assert(
    fc.property(json, formats, (value: any, fieldFormats) => {
      const view = presentValue(value, fieldFormats);
      seenKinds.add(view.kind);
      expect(serializeSorted(rebuildValue(view))).toBe(serializeSorted(value));
      const output = formatView(view).join("\n");
      for (const leaf of listLeaves(value))
        for (const line of leaf.includes("\\n") ? JSON.parse(leaf).split("\n") : [leaf])
          expect(output).toContain(line);
    }),
    { ...propertyOptions, numRuns: 1000 },
  );
  expect([...seenKinds].sort()).toEqual([
    "fields",
    "list",
    "mail",
    "scalar",
    "sql",
    "table",
    "text",
  ]);
});

test.each([
  ["rows of one shape", createPayments(200), "table"],
  ["a plan's resources", createTerraformPlan().resource_changes, "fields"],
  ["a manifest", createManifest(), "fields"],
  ["a mail", mail, "mail"],
  ["SQL", createSql(100), "sql"],
  ["a script", "#!/bin/sh\nrm -r build\n", "code"],
  ["a letter", "Update your address,\nplease.", "text"],
])("without a display, the view of %s is inferred", (_, value, kind) => {
  expect(presentValue(value).kind).toBe(kind);
});

test.each([
  [129_900, "EUR", "minor", "EUR 1,299.00"],
  [129_900, "JPY", "minor", "JPY 129,900"],
  [129_900, "IQD", "minor", "IQD 129.900"],
  [129_900, "ISK", "cents", "ISK 1,299"],
  [-5, "USD", "minor", "USD -0.05"],
  [1_234_567, "USD", "micros", "USD 1.234567"],
  [19.999, "USD", "major", "USD 19.999"],
  ["90071992547409931.10", "USD", "major", "USD 90,071,992,547,409,931.10"],
  ["1,5", "EUR", "major", "not an amount"],
  [1e21, "EUR", "major", "not an amount"],
  [5, "/missing", "major", "unknown currency"],
])("%j in %s, %s units, reads %s", (amount, currency, unit, expected) => {
  expect(getReading({ amount }, { type: "money", currency, unit }).text).toBe(expected);
});

test("each row has its own currency, and each currency an exact total", () => {
  const rows = [
    { amount: 0.1, currency: "eur" },
    { amount: 500, currency: "JPY" },
    { amount: 0.2, currency: "EUR" },
  ];
  const view: any = presentValue(rows, {
    "/*/amount": { type: "money", currency: "/*/currency", unit: "major" },
  });
  expect(view.columns[0].totals).toEqual(["EUR 0.30", "JPY 500"]);
});

test.each([
  [{ amount_cents: 129_900 }, /^1,299\.00$/],
  [{ created_at: 1_905_256_800 }, /1[78] May 2030/],
  [{ expiresAt: 1_905_256_800_000 }, /1[78] May 2030/],
  [{ note: "2030-05-17T14:00:00+02:00" }, /1[78] May 2030/],
])("%j has an inferred reading, after the stored value", (payload, pattern) => {
  expect(getReading(payload)).toEqual({ source: "inferred", text: expect.stringMatching(pattern) });
  expect(formatViewInline(presentValue(payload))).toContain(`  ${Object.values(payload)[0]} (`);
});

test.each([
  { amount: 129_900, currency: "EUR" },
  { amount_cents: 129_900, currency: "JPY" },
  { amount_cents: 129_900, currency_code: "JPY" },
  { amount_cents: 129_900, currency: "EUR", settlementCurrency: "KWD" },
  { account: 1_905_256_800 },
  { wait_time: 3600 },
  { start: "2030-05-17T14:00:00" },
  { start: "2030-02-30T14:00:00Z" },
])("nothing is inferred about %j", (payload) => {
  expect(getReading(payload)).toBeUndefined();
});

test("a title reads values as the display does, or is undefined if one is missing", () => {
  const display = {
    ...paymentDisplay,
    title: "Pay {/payments/0/amount} to {/payments/0/payee} for {target}, {/execute_at}",
  };
  const payload = {
    currency: "EUR",
    execute_at: 1_905_256_800,
    payments: [{ payee: "Ann\n{target}", amount: 1299 }],
  };
  const action = { operation: "pay", target: "T", payload };
  expect(formatDisplayTitle(display, action)).toMatch(
    /^Pay EUR 12\.99 to Ann \{target\} for T, Fri,? 17 May 2030, 14:00 UTC$/,
  );
  expect(
    formatDisplayTitle(display, { ...action, payload: { ...payload, currency: "?" } }),
  ).toBeUndefined();
  expect(formatDisplayTitle(display, { ...action, payload: null })).toBeUndefined();
});

test.each([
  [{ title: "Refund {amount}" }, "title", /placeholders/],
  [{ fields: { amount: { type: "code" } } }, "fields/amount", /JSON Pointer/],
  [{ fields: { "/a": { type: "cash" } } }, "fields//a/type", /money/],
  [{ fields: { "/a": { type: "money", currency: "EUR" } } }, "fields//a/unit", /required/],
  [
    { fields: { "/a": { type: "money", currency: "EURO", unit: "minor" } } },
    "fields//a/currency",
    /ISO 4217/,
  ],
  [
    { fields: { "/a": { type: "money", currency: "/*/c", unit: "minor" } } },
    "fields//a/currency",
    /more \* segments/,
  ],
])("the display %j is refused", (display, path, message) => {
  const [issue] = checkSchema(Display, display).issues!;
  expect([issue.path.join("/"), issue.message]).toEqual([path, expect.stringMatching(message)]);
});
