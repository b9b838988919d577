import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempDisposable, readFile, writeFile } from "node:fs/promises";
import { get } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import { getBadgeTexts, getButton, startInboxFixture } from "../inbox/fixture.ts";
import { ensureInstalled, superviseProcess, waitForOutput } from "../support/programs.ts";
import { client, startProvider, submitProviderForm } from "./provider.ts";

/** Starts Caddy, which terminates TLS at `publicUrl`. Returns its self-signed certificate. */
async function startCaddy(publicUrl: string, upstreamUrl: string) {
  const directory = await mkdtempDisposable(join(tmpdir(), "countersign-caddy-"));
  onTestFinished(() => directory.remove());
  const cwd = directory.path;
  const opensslArguments =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=proxy -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", opensslArguments.split(" "), { cwd, stdio: "pipe" });
  await writeFile(
    join(cwd, "Caddyfile"),
    `{
      admin off
      auto_https off
    }
    ${publicUrl} {
      bind 127.0.0.1
      tls cert.pem key.pem
      reverse_proxy ${upstreamUrl}
    }`,
  );
  const prefix = await ensureInstalled("caddy", "caddy", "caddy");
  const env = { XDG_CONFIG_HOME: cwd, XDG_DATA_HOME: cwd };
  const caddy = spawn(join(prefix, "bin", "caddy"), ["run"], { cwd, env });
  const stopCaddy = superviseProcess(caddy, "SIGKILL");
  onTestFinished(() => stopCaddy());
  await waitForOutput(caddy, "serving initial configuration");
  return readFile(join(cwd, "cert.pem"));
}

test("a reviewer signs in and decides over HTTPS, behind Caddy", async () => {
  const [proxyPort, providerPort] = [await findFreePort(), await findFreePort()];
  const publicUrl = `https://127.0.0.1:${proxyPort}`;
  const issuer = `http://localhost:${providerPort}`;
  const fixture = await startInboxFixture({
    environment: {
      COUNTERSIGN_PUBLIC_URL: publicUrl,
      COUNTERSIGN_TRUSTED_PROXIES: "127.0.0.1",
      COUNTERSIGN_OIDC_ISSUER: issuer,
      COUNTERSIGN_OIDC_CLIENT_ID: client.id,
      COUNTERSIGN_OIDC_CLIENT_SECRET: client.secret,
      COUNTERSIGN_OIDC_ROLES: '{"checkers": ["facts"]}',
    },
  });
  onTestFinished(fixture.close);
  const provider = await startProvider(providerPort, `${publicUrl}/auth/oidc/callback`);
  onTestFinished(provider.stop);
  const email = "dana@example.com";
  provider.accounts.set("dana", { email, email_verified: true, groups: ["checkers"] });
  const ca = await startCaddy(publicUrl, fixture.stack.url);
  await fixture.proposeRefund("R1");

  // Redirects: the browser returns to the review, and never sees the upstream address.
  const context = await fixture.browser.newContext({ ignoreHTTPSErrors: true });
  const requestedOrigins = new Set<string>();
  context.on("request", (request) => requestedOrigins.add(new URL(request.url()).origin));
  const page = await context.newPage();
  await page.goto(`${publicUrl}/reviews/R1`);
  await page.getByRole("link", { name: "Sign in with your organisation" }).click();
  await submitProviderForm(page, "dana");
  await getButton(page, "Approve and refund").waitFor();
  expect(page.url()).toBe(`${publicUrl}/reviews/R1`);
  expect(requestedOrigins).toEqual(new Set([publicUrl, issuer]));

  // Cookies: only the session remains.
  expect(await context.cookies(publicUrl)).toMatchObject([
    {
      name: expect.stringMatching(/^__Host-countersign-session-/),
      secure: true,
      httpOnly: true,
      sameSite: "Lax",
    },
  ]);

  // The live feed: the timeline is refetched only when an event arrives.
  await fixture.agent.comment("R1", { text: "The customer has called twice." });
  await page.getByText("The customer has called twice.").waitFor();
  await getButton(page, "Approve and refund").click();
  await expect.poll(() => getBadgeTexts(page)).toContain("Execution: Succeeded");
  expect(fixture.destination.listEffects("R1")).toHaveLength(1);

  // The client address: each client has its own limit, whatever X-Forwarded-For it sends.
  const sendWrongToken = async (localAddress: string, index = 0) => {
    const headers = { authorization: "Bearer wrong", "x-forwarded-for": `192.0.2.${index}` };
    const [response] = await once(
      get(`${publicUrl}/v1/me`, { ca, localAddress, headers }),
      "response",
    );
    return response.resume().statusCode;
  };
  const statuses = await Array.fromAsync({ length: 61 }, (_, index) =>
    sendWrongToken("127.0.0.2", index),
  );
  expect(statuses).toEqual([...Array(60).fill(401), 429]);
  expect(await sendWrongToken("127.0.0.3")).toBe(401);

  await getButton(page, "Sign out").click();
  await page.waitForURL(`${publicUrl}/sign-in`);
  expect(await context.cookies(publicUrl)).toEqual([]);
});
