import { z } from "zod";
import { checkSchema } from "../domain/api/validation.ts";
import type { Environment } from "../domain/config/environment.ts";
import { Problem } from "../domain/problem.ts";

const BaseUrl = z
  .url({ protocol: /^https?$/, error: "must be an http or https URL" })
  .transform((url) => url.replace(/\/+$/, ""));

const IpRange = z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()]);

/** The environment variables of the server and the worker, excluding `TEMPORAL_*`. */
export const Settings = z.object({
  DATABASE_URL: z
    .string()
    .describe(
      "The ledger: `postgres://…`, or `sqlite:FILE` on one machine. Each process opens up to 10 connections.",
    ),
  COUNTERSIGN_ADMIN_TOKEN: z
    .string()
    .regex(/^[!-~]+$/, "must be printable ASCII, with no spaces")
    .optional()
    .describe(
      "Servers only. The token of the first administrator, `admin`. It is never stored; restart to change it. Give it 256 random bits, as `openssl rand -hex 32` does.",
    ),
  COUNTERSIGN_RECORD_KEY: z
    .string()
    .regex(/^[\w+/-]{43}=?$/, "must be 32 bytes in base64, as `openssl rand -base64 32` prints")
    .optional()
    .describe(
      "Servers only. The key that signs records: 32 bytes in Base64, as `openssl rand -base64 32` prints. Set it if there are several servers, or if their disks are temporary.",
    ),
  COUNTERSIGN_KEY_DIRECTORY: z.string().optional().meta({
    description:
      "Servers only. The directory of the record key's file, if `COUNTERSIGN_RECORD_KEY` is not set. With `XDG_STATE_HOME`, the default is `countersign` in that directory.",
    default: "~/.local/state/countersign",
  }),
  COUNTERSIGN_PUBLIC_URL: BaseUrl.refine(
    (url) => /^https?:\/\/[^/?#]+$/i.test(url),
    "must have no path, query or fragment, because the inbox is served at the root of its origin",
  )
    .optional()
    .describe(
      "The origin at which people open the inbox, with no path. Links are made from it, and notifications and OpenID Connect need it.",
    ),
  COUNTERSIGN_TEMPORAL_UI_URL: BaseUrl.optional().describe(
    "Servers only. Where operators open Temporal UI.",
  ),
  COUNTERSIGN_TRUSTED_PROXIES: z
    .string()
    .refine(
      (list) => list.split(",").every((proxy) => IpRange.safeParse(proxy.trim()).success),
      "must be IP addresses or CIDR ranges, separated by commas",
    )
    .optional()
    .describe(
      "Servers only. The addresses or CIDR ranges of your proxies, separated by commas. Their `X-Forwarded-*` headers are trusted; otherwise all clients share the proxy's allowance of failed sign-ins.",
    ),
  COUNTERSIGN_LOG_LEVEL: z
    .enum(["trace", "debug", "info", "warn", "error", "silent"])
    .default("info")
    .describe(
      "The least severe level that is logged. Logs go to standard error, one JSON object a line.",
    ),
});
export type Settings = z.infer<typeof Settings>;

/** Treats an empty variable as unset, because Compose passes unset variables as empty strings. */
export function omitEmptyVariables(environment: Environment): Record<string, string> {
  return Object.fromEntries(
    Object.entries(environment).filter((entry): entry is [string, string] => Boolean(entry[1])),
  );
}

export function readSettings(environment: Environment): Settings {
  const result = checkSchema(Settings, omitEmptyVariables(environment));
  if (!result.issues) return result.value;
  throw new Problem(
    "invalid",
    result.issues.map(({ path, message }) => `${path.join(".")} ${message}.`).join(" "),
  );
}
