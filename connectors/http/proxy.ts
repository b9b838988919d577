import type { Environment } from "../../domain/config/environment.ts";
import { Problem } from "../../domain/problem.ts";

/** An unset variable is the empty string. */
export type ProxySettings = Record<"HTTP_PROXY" | "HTTPS_PROXY" | "NO_PROXY", string>;

/** Throws on a proxy that cannot be used. Node would ignore it, and connect directly. */
export function readProxySettings(environment: Environment): ProxySettings {
  return {
    HTTP_PROXY: readProxyUrl(environment, "HTTP_PROXY"),
    HTTPS_PROXY: readProxyUrl(environment, "HTTPS_PROXY"),
    NO_PROXY: environment.no_proxy || environment.NO_PROXY || "",
  };
}

/** As in curl, the lower-case name wins, and the default scheme is `http`. */
function readProxyUrl(environment: Environment, upperCaseName: string): string {
  const name = [upperCaseName.toLowerCase(), upperCaseName].find((key) => environment[key]);
  if (!name) return "";
  const value = environment[name] as string;
  const url = URL.parse(value.includes("://") ? value : `http://${value}`);
  if (url?.protocol === "http:" || url?.protocol === "https:") return url.href;
  // The value may hold a password.
  throw new Problem("invalid", `${name} must be an http:// or https:// URL, or host:port.`);
}
