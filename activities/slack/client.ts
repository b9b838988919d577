import { type Logger, LogLevel, WebClient, type WebClientOptions } from "@slack/web-api";
import { EnvHttpProxyAgent, fetch } from "undici";
import { readProxySettings } from "../../connectors/http/proxy.ts";
import type { Secrets } from "../../connectors/secrets.ts";
import { resolveReferences } from "../../domain/config/environment.ts";
import type { SlackAppChannel } from "../../domain/config/notifications.ts";
import { parseDurationMs } from "../../domain/values.ts";

const ignoreCall = (): void => {};

/** The SDK would write to the console. It also throws its errors, and callers log those. */
export const silentLogger: Logger = {
  debug: ignoreCall,
  info: ignoreCall,
  warn: ignoreCall,
  error: ignoreCall,
  setLevel: ignoreCall,
  setName: ignoreCall,
  getLevel: () => LogLevel.ERROR,
};

export interface SlackClient extends AsyncDisposable {
  api: WebClient;
  /** For a Socket Mode client, which has its own token. */
  options: WebClientOptions;
  dispatcher: EnvHttpProxyAgent;
}

/** The client never retries: the notification queue and the listener do. */
export function createSlackClient(
  { botToken, apiUrl, timeout }: SlackAppChannel,
  secrets: Secrets,
): SlackClient {
  const { environment } = secrets;
  const token = secrets.resolveText(botToken);
  const proxySettings = readProxySettings(environment);
  const dispatcher = new EnvHttpProxyAgent({
    allowH2: false,
    httpProxy: proxySettings.HTTP_PROXY,
    httpsProxy: proxySettings.HTTPS_PROXY,
    noProxy: proxySettings.NO_PROXY,
  });
  const options: WebClientOptions = {
    slackApiUrl: apiUrl && resolveReferences(apiUrl, environment),
    timeout: parseDurationMs(timeout),
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    fetch: (url, init) => fetch(url, { ...(init as object), dispatcher }),
  };
  const api = new WebClient(token, { ...options, logger: silentLogger });
  return { api, options, dispatcher, [Symbol.asyncDispose]: () => dispatcher.destroy() };
}
