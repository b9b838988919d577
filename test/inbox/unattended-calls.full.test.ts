import { expect, onTestFinished, test } from "vitest";
import { guard } from "../../client/index.ts";
import { runCli } from "../support/cli.ts";
import { startInboxFixture } from "./fixture.ts";

test("the review page and show say when a call's process stops waiting", async () => {
  const { stack, agent, users, openPage, close } = await startInboxFixture();
  onTestFinished(close);
  await stack.admin.admin.applyConfiguration({
    policies: { single: { rule: "first", roles: ["facts"] } },
    destinations: { agent: { type: "caller" } },
    operations: { scale: { policy: "single", destination: "agent" } },
  });
  const job = new AbortController();
  const scaleService = guard(async () => {}, { operation: "scale", client: agent });
  const options = { id: "scale-web", signal: job.signal, onWaiting() {} };
  const cancellation = expect(
    scaleService({ service: "web", replicas: 5 }, options),
  ).rejects.toThrow("Cancelled");
  await expect
    .poll(() => users.fay.get("scale-web"))
    .toSatisfy(({ isUnattended }) => !isUnattended);
  const page = await openPage("fay", "/reviews/scale-web");
  await page.getByText("It sets off exactly what is shown").waitFor();
  const notice = page.getByText("Nobody is waiting for this review now");
  expect(await notice.count()).toBe(0);

  job.abort(new Error("Cancelled"));
  await cancellation;
  await notice.waitFor();
  await page.getByText("it runs only if the call is repeated").waitFor();
  const env = { COUNTERSIGN_URL: stack.url, COUNTERSIGN_TOKEN: users.fay.token };
  expect((await runCli(["show", "scale-web"], { env })).stdout).toMatch(
    /warning +Nobody is waiting/,
  );
});
