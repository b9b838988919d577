import { addAbortListener } from "node:events";
import { z } from "zod";
import type { OAuthClient } from "../../domain/config/connections.ts";
import { formContentType } from "../../domain/config/form-body.ts";
import type { Secrets } from "../secrets.ts";
import { type HttpClient, type HttpRequest, NotSentError } from "./client.ts";
import { type HttpResponse, parseJsonBody } from "./response.ts";

const maxRefreshMarginMs = 60_000;

/** RFC 6749, section 5.1. Some issuers send `expires_in` as a string, or omit it. */
const TokenResponse = z.object({
  access_token: z.string().regex(/^[!-~]{1,16384}$/),
  expires_in: z.coerce.number().positive().catch(300),
});
/** RFC 6749, section 5.2. */
const ErrorResponse = z.object({ error: z.string(), error_description: z.string().catch("") });

export interface AccessToken {
  value: string;
  /** On the clock of `performance.now()`. */
  refreshAt: number;
}

/** Obtains access tokens with the OAuth 2.0 client credentials grant, and caches the latest. */
export class AccessTokenCache {
  readonly #client: HttpClient;
  readonly #secrets: Secrets;
  readonly #request: HttpRequest;
  readonly #timeoutMs: number;
  #token: AccessToken | undefined;
  #pendingToken: Promise<AccessToken> | undefined;

  constructor(oauth: OAuthClient, client: HttpClient, secrets: Secrets, timeoutMs: number) {
    this.#client = client;
    this.#secrets = secrets;
    this.#request = buildTokenRequest(oauth, secrets);
    this.#timeoutMs = timeoutMs;
  }

  getCachedToken(): AccessToken | undefined {
    return this.#token && performance.now() < this.#token.refreshAt ? this.#token : undefined;
  }

  discardToken(token: AccessToken): void {
    if (this.#token === token) this.#token = undefined;
  }

  /** Concurrent callers share one token request. Every failure is a `NotSentError`. */
  async getToken(signal: AbortSignal): Promise<AccessToken> {
    const cachedToken = this.getCachedToken();
    if (cachedToken) return cachedToken;
    this.#pendingToken ??= this.#requestToken().finally(() => {
      this.#pendingToken = undefined;
    });
    const abort = Promise.withResolvers<never>();
    using _ = addAbortListener(signal, () =>
      abort.reject(new Error("timed out waiting for a response")),
    );
    return await Promise.race([this.#pendingToken, abort.promise]).catch((error: Error) => {
      throw new NotSentError(`the request to oauth.tokenUrl failed: ${error.message}`);
    });
  }

  async #requestToken(): Promise<AccessToken> {
    const requestedAt = performance.now();
    const signal = AbortSignal.timeout(this.#timeoutMs);
    const response = await this.#client.sendRequest(this.#request, signal);
    if (response.status >= 300) throw new Error(formatErrorResponse(response));
    const { data } = TokenResponse.safeParse(parseJsonBody(response));
    if (!data) throw new Error("the response has no valid access_token");
    this.#secrets.addRotatingSecret(data.access_token);
    const lifetimeMs = data.expires_in * 1000;
    const refreshAt = requestedAt + lifetimeMs - Math.min(lifetimeMs / 2, maxRefreshMarginMs);
    this.#token = { value: data.access_token, refreshAt };
    return this.#token;
  }
}

function buildTokenRequest(oauth: OAuthClient, secrets: Secrets): HttpRequest {
  const { clientId = "" } = secrets.resolveValues({ clientId: oauth.clientId });
  const clientSecret = secrets.resolveText(oauth.clientSecret);
  // RFC 6749, section 2.3.1: both parts are URL-encoded before Base64.
  const basicCredentials = [clientId, clientSecret].map(encodeURIComponent).join(":");
  secrets.addSecret(basicCredentials);
  const usesPost = oauth.authMethod === "client_secret_post";
  const { scope, audience, resource } = oauth;
  const parameters = new URLSearchParams({
    grant_type: "client_credentials",
    ...secrets.resolveValues({
      ...(scope && { scope }),
      ...(audience && { audience }),
      ...(resource && { resource }),
    }),
    ...(usesPost && { client_id: clientId, client_secret: clientSecret }),
  });
  return {
    method: "POST",
    url: new URL(secrets.resolveText(oauth.tokenUrl, encodeURIComponent)),
    headers: {
      "content-type": formContentType,
      ...(!usesPost && { authorization: `Basic ${btoa(basicCredentials)}` }),
    },
    body: parameters.toString(),
  };
}

/** Quotes only the standard error fields: the rest of the body may hold a credential. */
function formatErrorResponse(response: HttpResponse): string {
  try {
    const { error, error_description } = ErrorResponse.parse(parseJsonBody(response));
    return `status ${response.status}, ${error} ${error_description}`.trim();
  } catch {
    return `status ${response.status}`;
  }
}
