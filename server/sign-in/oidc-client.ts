import * as openid from "openid-client";
import { z } from "zod";
import { needsUserInfo, type ProviderAccount, parseAccount } from "./oidc-claims.ts";
import { isGoogleIssuer, type OidcSettings } from "./oidc-settings.ts";

export const callbackPath = "/auth/oidc/callback";

/** The random values that bind the authorization response to the browser that requested it. */
export const Challenge = z.object({ state: z.string(), nonce: z.string(), verifier: z.string() });
export type Challenge = z.infer<typeof Challenge>;

const timeoutSeconds = 10;

export class ProviderUnavailableError extends Error {}

/** Runs the authorization code flow against an OpenID provider. */
export class OidcClient {
  readonly #settings: OidcSettings;
  #discovery?: Promise<openid.Configuration>;

  constructor(settings: OidcSettings) {
    this.#settings = settings;
  }

  /** With `selectsAccount`, the provider asks who is signing in even if it has a session. */
  async startAuthorization(selectsAccount: boolean): Promise<{ url: URL; challenge: Challenge }> {
    const { ISSUER, SCOPES, publicUrl } = this.#settings;
    const configuration = await this.#discoverConfiguration();
    const [state, nonce] = [openid.randomState(), openid.randomNonce()];
    const verifier = openid.randomPKCECodeVerifier();
    // Some providers send groups only for this scope, and others reject an unknown scope.
    const groups = configuration.serverMetadata().scopes_supported?.includes("groups")
      ? " groups"
      : "";
    const url = openid.buildAuthorizationUrl(configuration, {
      redirect_uri: publicUrl + callbackPath,
      scope: SCOPES ?? `openid profile email${groups}`,
      code_challenge: await openid.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
      state,
      nonce,
      // Google has no `login`, and some other providers reject `select_account`.
      ...(selectsAccount && { prompt: isGoogleIssuer(ISSUER) ? "select_account" : "login" }),
    });
    return { url, challenge: { state, nonce, verifier } };
  }

  /** `query` is the query string of the provider's redirect to `callbackPath`. */
  async completeAuthorization(query: string, challenge: Challenge): Promise<ProviderAccount> {
    const { state, nonce, verifier } = challenge;
    const configuration = await this.#discoverConfiguration();
    const tokens = await openid.authorizationCodeGrant(
      configuration,
      new URL(this.#settings.publicUrl + callbackPath + query),
      { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier },
    );
    const idToken = tokens.claims() as openid.IDToken;
    const userInfo =
      needsUserInfo(this.#settings, idToken) && configuration.serverMetadata().userinfo_endpoint
        ? await openid.fetchUserInfo(configuration, tokens.access_token, idToken.sub)
        : {};
    return parseAccount(this.#settings, idToken, userInfo);
  }

  /** Discovery is lazy: a provider outage must not prevent the API from starting. */
  #discoverConfiguration(): Promise<openid.Configuration> {
    const { ISSUER, CLIENT_ID, CLIENT_SECRET } = this.#settings;
    const issuer = new URL(ISSUER);
    this.#discovery ??= openid
      .discovery(issuer, CLIENT_ID, undefined, createClientAuth(CLIENT_SECRET), {
        timeout: timeoutSeconds,
        execute: issuer.protocol === "http:" ? [openid.allowInsecureRequests] : [],
        [openid.customFetch]: fetchFromProvider,
      })
      .catch((error: unknown) => {
        this.#discovery = undefined;
        throw error;
      });
    return this.#discovery;
  }
}

/**
 * `client_secret_basic` is the default for a client that registered no other method. The library's
 * version also percent-encodes `-`, `_` and `.`, which Google's credentials contain and Google does
 * not decode. A provider that decodes reads the same values either way.
 */
function createClientAuth(secret: string | undefined): openid.ClientAuth {
  if (!secret) return openid.None();
  return (server, client, body, headers) => {
    if (server.token_endpoint_auth_methods_supported?.includes("client_secret_basic") === false)
      return openid.ClientSecretPost(secret)(server, client, body, headers);
    const credentials = [client.client_id, secret].map(encodeURIComponent).join(":");
    headers.set("authorization", `Basic ${btoa(credentials)}`);
  };
}

const fetchFromProvider: openid.CustomFetch = async (url, options) => {
  const { host } = new URL(url);
  const response = await fetch(url, options as RequestInit).catch((error: Error) => {
    throw new ProviderUnavailableError(`${host}: ${((error.cause ?? error) as Error).message}`);
  });
  if (response.status < 500) return response;
  await response.body?.cancel();
  throw new ProviderUnavailableError(`${host} responded with status ${response.status}`);
};
