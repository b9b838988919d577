import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import type { Page } from "playwright-core";

export const client = { id: "countersign", secret: "a secret: with + signs" };

const signInForm = `<!doctype html><title>Provider</title><form method="post">
  <label>Account <input name="account"></label>
  <button>Continue</button> <button name="refuse">Refuse</button></form>`;

/** Fills in the provider's sign-in page, and waits until the browser has left the provider. */
export async function submitProviderForm(page: Page, account: string, button = "Continue") {
  await page.getByRole("textbox", { name: "Account" }).fill(account);
  const { origin } = new URL(page.url());
  await page.getByRole("button", { name: button }).click();
  await page.waitForURL((url) => url.origin !== origin);
  return page;
}

/** A real OpenID provider with a custom sign-in page: the built-in one loads fonts from the web. */
export async function startProvider(port: number, redirectUri: string) {
  const accounts = new Map<string, object>();
  const provider = new Provider(`http://localhost:${port}`, {
    clients: [{ client_id: client.id, client_secret: client.secret, redirect_uris: [redirectUri] }],
    claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
    features: { devInteractions: { enabled: false } },
    pkce: { required: () => true },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts.get(sub) }) }),
  });
  const handleProviderRequest = provider.callback();
  const server = createServer(async (request, response) => {
    if (!request.url?.startsWith("/interaction/")) return handleProviderRequest(request, response);
    if (request.method === "GET")
      return response.setHeader("content-type", "text/html").end(signInForm);
    const formFields = new URLSearchParams(await text(request));
    if (formFields.has("refuse"))
      return provider.interactionFinished(request, response, { error: "access_denied" });
    const accountId = formFields.get("account");
    const grant = new provider.Grant({ accountId, clientId: client.id });
    grant.addOIDCScope("openid email profile groups");
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, result);
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    accounts,
    async stop() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
}
