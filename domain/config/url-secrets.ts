import { hashText } from "../digest.ts";
import { Problem } from "../problem.ts";
import { isCredentialInPath, isInPath } from "./connections.ts";
import { type Environment, resolveReferences } from "./environment.ts";

const originPattern = /^https?:\/\/[^/?]*/;
/** A `{placeholder}`, or the path or query text between delimiters, without its outer slashes. */
const urlPartPattern = /\{[^{}]*\}|[^/?{}](?:[^?{}]*[^/?{}])?/g;

function splitOrigin(value: string): [origin: string, remainder: string] {
  const origin = originPattern.exec(value)?.[0] ?? "";
  return [origin, value.slice(origin.length)];
}

/** The hash includes all of `value`, so that a short `part` cannot be guessed separately. */
function hashUrlPart(value: string, part: string): string {
  return hashText(`${value}\n${part}`).slice(-32);
}

/** Replaces each path segment or query value of `url` that looks randomly generated. */
export function maskUrlTokens(url: string): string {
  const [origin, remainder] = splitOrigin(url);
  const maskToken = (segment: string): string =>
    /[\dA-Z]/.test(segment) && !segment.includes("{") ? "[secret]" : segment;
  return origin + remainder.replace(/[^/?&=]{16,}/g, maskToken);
}

/**
 * Resolves the variables in `url`, which has no query, to the form that the ledger stores.
 *
 * A path that may be secret becomes the pinned reference `${NAME:HASH}`. The hash keeps the address
 * in the destination's fingerprint, so a worker cannot send an approved action elsewhere.
 */
export function resolveStoredUrl(url: string, environment: Environment): string {
  return url.replace(/\$\{(\w+)\}/g, (reference, name: string, offset: number) => {
    if (isCredentialInPath(url, name, offset)) return reference;
    const value = resolveReferences(reference, environment);
    const [origin, remainder] = splitOrigin(value);
    const suppliesPath = origin !== "" || isInPath(url, offset);
    const mayBeSecret = suppliesPath && (url === reference || maskUrlTokens(value) !== value);
    // An invalid value is returned as it is, for the URL's schema to reject.
    if (!mayBeSecret || /[\s\\#]/.test(value)) return value;
    const pinPart = (part: string): string =>
      part.startsWith("{") ? part : `\${${name}:${hashUrlPart(value, part)}}`;
    return origin + remainder.replace(urlPartPattern, pinPart);
  });
}

/** Returns the part of the variable `name` that the reference `${name:hash}` stands for. */
export function resolvePinnedReference(
  name: string,
  hash: string,
  environment: Environment,
): string {
  const value = resolveReferences(`\${${name}}`, environment);
  const parts = splitOrigin(value)[1].match(urlPartPattern);
  const pinnedPart = parts?.find((part) => hashUrlPart(value, part) === hash);
  if (pinnedPart) return pinnedPart;
  throw new Problem(
    "invalid",
    `The environment variable ${name} differs from its value when the configuration was applied; restore it, or apply the configuration again.`,
  );
}
