import { validateHeaderValue } from "node:http";
import { headerPlaceholderPattern, type OAuthClient } from "../../domain/config/connections.ts";
import { parseDurationMs } from "../../domain/values.ts";
import type { Secrets } from "../secrets.ts";
import { InvalidTemplateValueError, type TemplateValues } from "../templates.ts";
import { type AccessToken, AccessTokenCache } from "./access-tokens.ts";
import { HttpClient, type HttpRequest } from "./client.ts";
import type { HttpResponse } from "./response.ts";

interface ServiceDefinition {
  headers?: Record<string, string>;
  oauth?: OAuthClient;
  timeout: string;
}

interface ServiceRequest extends HttpRequest {
  /** The values of the placeholders in the definition's `headers`. */
  values: TemplateValues;
  /** Whether status 401 proves that the request had no effect, so that it can be repeated. */
  canRepeatAfter401: boolean;
}

/** Characters that a header cannot hold, or that would end a value inside a structured header. */
const unsafeHeaderCharacters = /[^ -~]|["%,;\\]|^ | $/gu;

/** Sends requests with the `headers` and the OAuth access token of a destination or source. */
export class ServiceClient {
  readonly #client: HttpClient;
  readonly #tokens: AccessTokenCache | undefined;
  /** In `parts`, even indexes hold resolved text and odd indexes hold placeholder names. */
  readonly #headerTemplates: { name: string; parts: string[] }[];

  constructor({ headers = {}, oauth, timeout }: ServiceDefinition, secrets: Secrets) {
    // Split before resolving, so that braces in a variable's value are not read as a placeholder.
    this.#headerTemplates = Object.entries(headers).map(([name, template]) => ({
      name,
      parts: template.split(headerPlaceholderPattern).map((part, index) => {
        if (index % 2 === 1) return part;
        const text = secrets.resolveValues({ [name]: part })[name] ?? "";
        validateHeaderValue(name, text);
        return text;
      }),
    }));
    this.#client = new HttpClient(secrets.environment);
    this.#tokens =
      oauth && new AccessTokenCache(oauth, this.#client, secrets, parseDurationMs(timeout));
  }

  async sendRequest(request: ServiceRequest, signal: AbortSignal): Promise<HttpResponse> {
    const headers = { ...request.headers, ...this.#fillHeaders(request.values) };
    const tokens = this.#tokens;
    if (!tokens) return this.#client.sendRequest({ ...request, headers }, signal);

    const sendWithToken = async (token: AccessToken): Promise<HttpResponse> => {
      headers.authorization = `Bearer ${token.value}`;
      const response = await this.#client.sendRequest({ ...request, headers }, signal);
      if (response.status === 401) tokens.discardToken(token);
      return response;
    };
    const cachedToken = tokens.getCachedToken();
    if (cachedToken) {
      // The issuer may have revoked a cached token before its expiry.
      const response = await sendWithToken(cachedToken);
      if (response.status !== 401 || !request.canRepeatAfter401) return response;
    }
    return sendWithToken(await tokens.getToken(signal));
  }

  #fillHeaders(values: TemplateValues): Record<string, string> {
    const encodeValue = (name: string): string => {
      const value = Object.hasOwn(values, name) ? values[name] : undefined;
      // A configuration that an earlier release stored can contain any placeholder.
      if (value === undefined)
        throw new InvalidTemplateValueError(`the header placeholder {${name}} has no value`);
      return value.replace(unsafeHeaderCharacters, encodeURIComponent);
    };
    return Object.fromEntries(
      this.#headerTemplates.map(({ name, parts }) => [
        name,
        parts.map((part, index) => (index % 2 === 1 ? encodeValue(part) : part)).join(""),
      ]),
    );
  }

  close(): void {
    this.#client.close();
  }
}
