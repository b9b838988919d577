import type { Locator } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import {
  createManifest,
  createPayments,
  createSql,
  createTerraformPlan,
  mail,
  paymentDisplay,
} from "../support/sample-payloads.ts";
import { getButton, getCard, type InboxFixture, schedule, startInboxFixture } from "./fixture.ts";
import { assertAccessible } from "./review-fixture.ts";

/** What a browser's toolbars leave of a common phone's screen. */
const phone = { viewport: { width: 390, height: 664 }, hasTouch: true, isMobile: true };
const sinceLastView = "What changed since you last looked";

let fixture: InboxFixture;
beforeAll(async () => {
  fixture = await startInboxFixture();
  await fixture.stack.admin.admin.applyConfiguration({
    policies: { single: { rule: "first", roles: ["facts"] } },
    destinations: { website: fixture.destination.definition },
    operations: {
      publish: { policy: "single", destination: "website", contexts: ["schedule:*"] },
      refund: { policy: "single", destination: "website" },
      pay: { policy: "single", destination: "website", display: paymentDisplay },
    },
  });
});
afterEach(async () => expect(await fixture.closePages()).toEqual([]));
afterAll(() => fixture.close());

async function openReviewPage(id: string, context = {}) {
  const page = await fixture.openPage("fay", `/reviews/${id}`, context);
  await getCard(page, "The exact action").waitFor();
  return page;
}

const getBox = async (locator: Locator) => (await locator.boundingBox())!;

test.each(["pay", "refund"])(
  "a phone's first screen names both changes to a re-sorted batch of 500 rows, for the operation %s",
  async (operation) => {
    const id = `batch-${operation}`;
    const payments = createPayments(500);
    const batch = { batch: "2030-05", currency: "EUR", payments };
    await fixture.agent.propose({ id, operation, target: id, payload: batch });
    const page = await openReviewPage(id, phone);
    expect(await page.getByRole("table").locator("tbody tr").count()).toBe(500);
    await page.goto("/all");
    const edited = payments.with(321, { ...payments[321], amount: 9_900_000 }).toSpliced(123, 1);
    await fixture.revisePayload(id, {
      ...batch,
      payments: edited.sort((a, b) => a.amount - b.amount),
    });

    await page.goto(`/reviews/${id}`);
    const changes = getCard(page, sinceLastView).locator(".change");
    await changes.first().waitFor();
    expect(await changes.allInnerTexts()).toEqual([
      expect.stringMatching(/^Removed .*Dmitri Eze 123/),
      expect.stringMatching(
        operation === "pay"
          ? /^Changed .*Bob García 321.*amount\s+EUR 2,281\.57 stored 228157\s+→\s+EUR 99,000\.00 stored 9900000$/
          : /^Changed .*Bob García 321.*amount\s+228157\s+→\s+9900000$/,
      ),
      expect.stringMatching(/^Reordered /),
    ]);
    const [newAmount, dock] = [
      await getBox(changes.nth(1).locator("ins")),
      await getBox(getCard(page, "Your decision")),
    ];
    expect(await page.evaluate(() => scrollY)).toBe(0);
    expect(newAmount.y + newAmount.height).toBeLessThanOrEqual(dock.y);
  },
);

test("on a phone, each value of a deep structure is inside its own parent, and indented by its depth", async () => {
  const nest = (depth) =>
    depth > 8 ? "leaf" : { [`group${depth}`]: nest(depth + 1), [`after${depth}`]: depth };
  await fixture.proposeRefund("deep", nest(1));
  const action = getCard(await openReviewPage("deep", phone), "The exact action");
  let parentLeft = 0;
  for (let depth = 1; depth <= 8; depth += 1) {
    const [group, sibling] = await Promise.all(
      [`group${depth}`, `after${depth}`].map((label) =>
        getBox(action.getByText(label, { exact: true })),
      ),
    );
    expect(sibling.x).toBe(group.x);
    expect(group.x).toBeGreaterThan(parentLeft + 8);
    parentLeft = group.x;
  }
});

test("deceptive text is marked and keeps its stored order, and ordinary text raises no warning", async () => {
  await fixture.proposeRefund("deceptive", {
    to: "pay@ex\u0430mple.com",
    stray: "\u05f310 - 9000",
    word: "שלום 10 - 9000",
    note: `ok${"\t".repeat(200)}wire it`,
  });
  const page = await openReviewPage("deceptive");
  expect(await page.locator("mark").allInnerTexts()).toEqual([
    "Cyrillic \u0430 U+0430",
    "U+05F3",
    "200 tabs",
  ]);
  await page.getByText("1 look-alike letter, 1 hidden character and 1 long gap").waitFor();
  const isInStoredOrder = await page.getByText("10 - 9000").evaluateAll((elements) =>
    elements.map((element) => {
      const node = element.lastChild as Text;
      const [first, second] = ["10", "9000"].map((digits) => {
        const range = new Range();
        range.setStart(node, node.data.indexOf(digits));
        range.setEnd(node, node.data.indexOf(digits) + 1);
        return range.getBoundingClientRect().x;
      });
      return first < second;
    }),
  );
  expect(isInStoredOrder).toEqual([true, true]);

  await fixture.proposeRefund("ordinary", mail);
  await page.goto("/reviews/ordinary");
  await page.getByText("Dear Maria,").first().waitFor();
  expect(await page.locator("mark").count()).toBe(0);
  expect(await page.getByText("Each is marked").count()).toBe(0);
});

test("changes stay in the comparison until it has shown them", async () => {
  await fixture.proposeListing("unseen");
  const page = await openReviewPage("unseen");
  const changeFacts = async (facts, expectedRound) => {
    await fixture.agent.putContext("schedule:unseen", { ...schedule, ...facts });
    await fixture.agent.wait("unseen", { until: ({ round }) => round === expectedRound });
  };
  const listNewValues = () => getCard(page, sinceLastView).locator("ins").allInnerTexts();
  await page.goto("/all");
  await changeFacts({ room: "Hall" }, 2);
  await page.route("**/rounds/*", (route) => route.fulfill({ status: 404 }));
  await page.goto("/reviews/unseen");
  await getButton(page, "Try again").waitFor();
  await page.goto("/all");
  await page.unroute("**/rounds/*");

  await changeFacts({ room: "Hall", start: "15:00" }, 3);
  await page.goto("/reviews/unseen");
  await expect.poll(listNewValues).toEqual(["Hall", "15:00"]);
  await changeFacts({ room: "Hall", start: "15:00", capacity: 9 }, 4);
  await getButton(page, "Continue with round 4").click();
  await expect.poll(listNewValues).toEqual(["Hall", "15:00", "9"]);

  await expect.poll(() => page.evaluate(() => Object.values(localStorage))).toContain("1 4");
  await page.goto("/all");
  await changeFacts({ room: "Attic", start: "15:00", capacity: 9 }, 5);
  await page.goto("/reviews/unseen");
  await expect.poll(listNewValues).toEqual(["Attic"]);
});

test.each([
  ["light", 1280],
  ["dark", 360],
] as const)(
  "in %s at %d pixels, every view keeps markup as text, fits, and has no axe violation",
  async (colorScheme, width) => {
    const id = `all-${colorScheme}`;
    const markup = '<img src=x onerror="alert(1)">';
    const createPayload = (suffix: string, sql: string) => ({
      batch: markup,
      currency: "EUR",
      execute_at: 1_905_256_800,
      payments: createPayments(3).map((row) => ({
        ...row,
        [markup]: markup,
        amount: row.amount + suffix.length,
      })),
      mail: {
        ...mail,
        subject: markup + suffix,
        text: `${mail.text} ${markup}${suffix}`,
        html: `${markup}\n${suffix}`,
      },
      manifest: createManifest(`web:1${suffix}`),
      plan: createTerraformPlan([markup, suffix]),
      sql,
      ...(suffix && { added: { [markup]: markup, amount_cents: 129_900 } }),
    });
    const sql = createSql(10);
    const attachments = [{ name: markup, text: `${markup}\n${"x".repeat(300)}` }];
    await fixture.agent.propose({
      id,
      operation: "pay",
      target: id,
      payload: createPayload("", sql),
      attachments,
    });
    const page = await openReviewPage(id, { colorScheme, viewport: { width, height: 800 } });
    const respacedSql = sql.replace("\n  WHERE id = 4005", "").replaceAll("\n  ", "\n\t");
    await fixture.revisePayload(id, createPayload(".1", respacedSql));
    await getButton(page, "Continue with round 2").click();

    const comparison = getCard(page, sinceLastView);
    const sqlChange = comparison.locator(".change", { hasText: "› sql" });
    await expect
      .poll(() => sqlChange.locator("del, ins").allInnerTexts())
      .toEqual(["WHERE id = 4005"]);
    expect(await getCard(page, "Attachments").innerText()).toContain(
      `${markup}\n${"x".repeat(300)}`,
    );
    expect(await page.locator("main img").count()).toBe(0);
    await assertAccessible(page);

    await sqlChange.getByRole("checkbox").check();
    expect(await sqlChange.locator(".code-line.added").count()).toBe(19);
  },
);
