import { z } from "zod";
import { hasReference, Secret } from "./environment.ts";

/** Matches `{name}`, but not the `${NAME}` of an environment variable. */
export const placeholderPattern = /(?<!\$)\{([^{}]*)\}/g;

/** Excludes the braces of a JSON object, which some services expect in a header. */
export const headerPlaceholderPattern = /(?<!\$)\{([^{}"]+)\}/g;

export function listPlaceholders(text: string, pattern = placeholderPattern): string[] {
  return Array.from(text.matchAll(pattern), ([, name = ""]) => name);
}

const credentialNamePatterns = [
  /(authorization|cookie|token|secret|passw(or)?d|credentials?)$/i,
  /(^|-)(auth|sig|signature|pass|jwt)$/i,
  /(^|(api|access|auth|secret|private|signing|subscription|functions|license)-?)key$/i,
];

/** Whether a header, query parameter or option called `name` usually contains a credential. */
export function isCredentialName(name: string): boolean {
  const hyphenatedName = name.replace(/([a-z])([A-Z])/g, "$1-$2").replaceAll("_", "-");
  return credentialNamePatterns.some((pattern) => pattern.test(hyphenatedName));
}

/** Whether `offset` in `url` is after the host. */
export function isInPath(url: string, offset: number): boolean {
  return /(^|[^:/])\/(?!\/)/.test(url.slice(0, offset));
}

/**
 * Whether the variable `name`, at `offset` in `url`, is after the host and looks like a credential.
 */
export function isCredentialInPath(url: string, name: string, offset: number): boolean {
  return isInPath(url, offset) && (isCredentialName(name) || /key$/i.test(name));
}

export function hasPassword(url: string): boolean {
  return /^[a-z][a-z0-9+.-]*:\/\/[^/?#:]*:[^/?#]*@/i.test(url);
}

const environmentRequiredMessage = `must come from the environment, as in \${NAME}`;

function findUrlError(url: string): string | undefined {
  const references = [...url.replace(/\?.*/, "").matchAll(/\$\{(\w+)\}/g)];
  if (references.some(({ 1: name = "", index }) => !isCredentialInPath(url, name, index)))
    return "names an environment variable that is not set";
  if (/[\s\\#]/.test(url) || !URL.canParse(url)) {
    return "must be a URL without spaces, backslashes or a #fragment";
  }
  for (const [name, value] of new URL(url).searchParams) {
    const isSubstitutedLater = hasReference(value) || listPlaceholders(value).length > 0;
    if (isCredentialName(name) && !isSubstitutedLater)
      return `contains a secret: ${name} ${environmentRequiredMessage}`;
  }
  return undefined;
}

/** Creates a string schema that fails with the message that `findError` returns, if any. */
function createStringSchema(findError: (text: string) => string | undefined): z.ZodString {
  return z.string().superRefine((text, context) => {
    const message = findError(text);
    if (message) context.addIssue({ code: "custom", message });
  });
}

/**
 * `allowedPlaceholders` is undefined for an `http` destination. Its placeholders depend on the
 * operations that use it, so `listPlaceholderIssues` checks them.
 */
export function findPlaceholderError(
  text: string,
  allowedPlaceholders: string[] | undefined,
  pattern = placeholderPattern,
): string | undefined {
  if (!allowedPlaceholders) return undefined;
  const unknownName = listPlaceholders(text, pattern).find(
    (name) => !allowedPlaceholders.includes(name),
  );
  if (unknownName === undefined) return undefined;
  if (allowedPlaceholders.length === 0)
    return `cannot contain {${unknownName}} or any other placeholder`;
  return `cannot contain {${unknownName}}; it may contain ${allowedPlaceholders.map((name) => `{${name}}`).join(", ")}`;
}

/** Creates the schema of an HTTP URL whose path and query may contain `allowedPlaceholders`. */
export function createUrlTemplateSchema(allowedPlaceholders?: string[]): z.ZodString {
  return createStringSchema((url) => {
    const authority = /^https?:\/\/([^/?#]+)/.exec(url)?.[1];
    if (!authority) return "must start with http:// or https:// and a host";
    if (authority.includes("@")) {
      return `must not contain a user or password; use a header, as in Authorization: Basic \${NAME}`;
    }
    if (listPlaceholders(authority).length > 0) return "must not have a placeholder in its host";
    return findPlaceholderError(url, allowedPlaceholders) ?? findUrlError(url);
  });
}

const reservedHeaderPattern =
  /^(connection|content-length|transfer-encoding|accept-encoding|expect|upgrade|idempotency-key|webhook-(id|timestamp|signature))$/i;

function findHeaderError(name: string, value: string): string | undefined {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) return "is not a header name";
  if (reservedHeaderPattern.test(name)) return "is a header that Countersign sets itself";
  if (/[^\t -~]/.test(value)) return "must be one line of ASCII";
  if (isCredentialName(name) && !hasReference(value))
    return `is a secret, so it ${environmentRequiredMessage}`;
  return undefined;
}

/** Creates the schema of request headers whose values may contain `allowedPlaceholders`. */
export function createHeadersSchema(
  allowedPlaceholders?: string[],
): z.ZodRecord<z.ZodString, z.ZodString> {
  return z.record(z.string(), z.string()).superRefine((headers, context) => {
    for (const [name, value] of Object.entries(headers)) {
      const message =
        findHeaderError(name, value) ??
        findPlaceholderError(
          value,
          /^host$/i.test(name) ? [] : allowedPlaceholders,
          headerPlaceholderPattern,
        );
      if (message) context.addIssue({ code: "custom", path: [name], message });
    }
  });
}

/** Finds the header called `lowerCaseName` in any letter case. */
export function findHeader(
  headers: Record<string, string> | undefined,
  lowerCaseName: string,
): [name: string, value: string] | undefined {
  return Object.entries(headers ?? {}).find(([name]) => name.toLowerCase() === lowerCaseName);
}

const OAuthParameter = createStringSchema((text) => findPlaceholderError(text, [])).min(1);

export const OAuthClient = z
  .strictObject({
    tokenUrl: createUrlTemplateSchema([]).describe("The token endpoint."),
    clientId: OAuthParameter.describe("The client's ID."),
    clientSecret: Secret.describe("The client's secret."),
    authMethod: z.enum(["client_secret_basic", "client_secret_post"]).optional().meta({
      description: "How the client authenticates: in an `Authorization` header, or in the body.",
      default: "client_secret_basic",
    }),
    scope: OAuthParameter.optional().describe("The `scope` parameter of the token request."),
    audience: OAuthParameter.optional().describe("The `audience` parameter of the token request."),
    resource: OAuthParameter.optional().describe("The `resource` parameter of the token request."),
  })
  .describe(
    "OAuth 2.0 client credentials, which set the `Authorization` header. Each process caches its token, and replaces it up to a minute before it expires; without `expires_in`, it assumes 5 minutes. If a cached token gets a 401, the request is repeated once with a new one, unless it is a send and 401 is not in `refusals`.",
  );
export type OAuthClient = z.infer<typeof OAuthClient>;

export function checkAuthorizationHeader(
  { headers, oauth }: { headers?: Record<string, string>; oauth?: OAuthClient },
  context: z.RefinementCtx,
): void {
  const [name] = findHeader(headers, "authorization") ?? [];
  if (!oauth || !name) return;
  const message = "conflicts with oauth, which sets this header";
  context.addIssue({ code: "custom", path: ["headers", name], message });
}

export const databaseFields = {
  url: createStringSchema((url) => {
    if (!/^postgres(ql)?:\/\/[^/?]/.test(url)) return "must start with postgres:// and a host";
    if (hasPassword(url)) return `must not contain a password; use password: \${NAME} beside it`;
    if (listPlaceholders(url).length > 0) return "cannot contain a placeholder";
    return findUrlError(url);
  }).describe(
    "The database, as in `postgres://user@host/name?sslmode=verify-full`. It may not contain a password.",
  ),
  password: Secret.optional().describe("The password of the user in `url`."),
};

/**
 * Creates the schema of SQL that starts with one of `keywords`, so that it cannot end the enclosing
 * transaction.
 */
export function createSqlSchema(keywords: string[]): z.ZodString {
  const prefixPattern = new RegExp(`^(\\s|\\(|--.*\\n)*(${keywords.join("|")})\\b`, "i");
  return z
    .string()
    .regex(prefixPattern, `must be one statement that starts with ${keywords.join(", ")}`);
}
