import querystring from "node:querystring";
import { isCredentialName } from "../domain/config/connections.ts";
import { type Environment, resolveReferences } from "../domain/config/environment.ts";
import { resolvePinnedReference } from "../domain/config/url-secrets.ts";
import { hashText } from "../domain/digest.ts";
import type { Json } from "../domain/values.ts";

export const maxEvidenceLength = 8192;
const maxReasonLength = 300;
const maxRotatingSecretCount = 4;
/** A shorter secret, such as a tenant name, may equal a fact by coincidence and is not redacted. */
const minSecretLengthInFacts = 16;
/** A shorter secret occurs inside IDs by coincidence, so it is redacted only as a whole word. */
const minEmbeddedSecretLength = 6;
/** A value of this length is redacted unless its field or variable is named like a setting. */
const minOpaqueValueLength = 12;
const settingNamePattern = /(version|region|tenant|account|organization|project)([-_]?id)?$/i;

/** Whether `value`, of the variable `variable` in the header or parameter `field`, is a credential. */
function isCredential(field: string, variable: string, value: string): boolean {
  const names = [field, variable];
  if (names.some((name) => isCredentialName(name) || /(key|[-_]pin)$/i.test(name))) return true;
  return (
    value.length >= minOpaqueValueLength && !names.some((name) => settingNamePattern.test(name))
  );
}

/** Lists what to redact of a URL's secret `part`: all of it, and each segment that is not a word. */
function listUrlSecrets(part: string): string[] {
  return [part, ...part.split(/[/&=]/)]
    .filter((text) => text.length >= minEmbeddedSecretLength && !/^[a-z]{1,15}$/.test(text))
    .flatMap((text) => [text, querystring.unescape(text)]);
}

/** Lists the encodings in which a server is likely to echo `secret`. */
function listEncodings(secret: string): string[] {
  const withoutScheme = secret.trim().replace(/^(\w+ |whsec_)/, "");
  return [secret, withoutScheme].filter(Boolean).flatMap((text) => {
    const escaped = JSON.stringify(text).slice(1, -1);
    const base64 = Buffer.from(text).toString("base64");
    return [text, encodeURIComponent(text), escaped, escaped.replaceAll("/", "\\/"), base64];
  });
}

function truncateText(text: string, maxLength: number): string {
  return (text.length > maxLength ? `${text.slice(0, maxLength)}…` : text).toWellFormed();
}

/** Returns a function that replaces each of `encodings` in one pass, never inside a replacement. */
function createRedactor(
  encodings: string[],
  replaceSecret = (_secret: string): string => "[secret]",
): (text: string) => string {
  const alternatives = encodings.map((encoding) =>
    encoding.length < minEmbeddedSecretLength
      ? `(?<![A-Za-z0-9])${RegExp.escape(encoding)}(?![A-Za-z0-9])`
      : RegExp.escape(encoding),
  );
  const pattern = new RegExp(alternatives.join("|") || "(?!)", "g");
  return (text) => text.replace(pattern, replaceSecret).toWellFormed();
}

function formatSecretMarker(secret: string): string {
  return `<secret:${hashText(secret).slice(-32)}>`;
}

function redactJson(json: Json, encodings: string[]): Json {
  const redactText = createRedactor(encodings);
  const redactValue = (value: Json): Json => {
    if (typeof value === "string") return redactText(value);
    if (typeof value === "number" && encodings.includes(String(value))) return "[secret]";
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map(redactValue);
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [redactText(key), redactValue(item)]),
    );
  };
  return redactValue(json);
}

/**
 * Resolves the credentials of one definition, and redacts them from everything that is recorded.
 */
export class Secrets {
  readonly environment: Environment;
  readonly #fixedSecrets = new Set<string>();
  #rotatingSecrets: string[] = [];
  #encodings: string[] = [];

  constructor(environment: Environment) {
    this.environment = environment;
  }

  /** Resolves a credential or a URL. `encode` is applied to the value of each whole variable. */
  resolveText(text: string, encode = (value: string): string => value): string {
    return this.#resolve(text, encode, (prefix) => /[?&]([^=&]*)=[^&]*$/.exec(prefix)?.[1]);
  }

  /** Resolves named fields, such as headers, which may hold settings as well as credentials. */
  resolveValues(record: Record<string, string> = {}): Record<string, string> {
    return Object.fromEntries(
      Object.entries(record).map(([name, text]) => [name, this.#resolve(text, String, () => name)]),
    );
  }

  /**
   * `findField` names the header or query parameter of the reference that follows `prefix`. A
   * reference with no field is always a credential.
   */
  #resolve(
    text: string,
    encode: (value: string) => string,
    findField: (prefix: string) => string | undefined,
  ): string {
    return text.replace(
      /\$\{(\w+)(?::([\da-f]{32}))?\}/g,
      (reference, variable: string, hash: string | undefined, offset: number) => {
        if (hash) {
          const part = resolvePinnedReference(variable, hash, this.environment);
          for (const secret of listUrlSecrets(part)) this.addSecret(secret);
          return part;
        }
        const value = resolveReferences(reference, this.environment);
        const field = findField(text.slice(0, offset));
        if (field === undefined || isCredential(field, variable, value)) this.addSecret(value);
        return encode(value);
      },
    );
  }

  addSecret(secret: string): void {
    this.#fixedSecrets.add(secret);
    this.#updateEncodings();
  }

  /** Adds a short-lived secret, such as an access token. Only the latest few are kept. */
  addRotatingSecret(secret: string): void {
    this.#rotatingSecrets = [...this.#rotatingSecrets, secret].slice(-maxRotatingSecretCount);
    this.#updateEncodings();
  }

  #updateEncodings(): void {
    const encodings = new Set(
      [...this.#fixedSecrets, ...this.#rotatingSecrets].flatMap(listEncodings),
    );
    // Longest first, because one secret may contain another.
    this.#encodings = [...encodings].sort((a, b) => b.length - a.length);
  }

  /**
   * Redacts a response for the record. A value longer than `maxEvidenceLength` is replaced by its
   * truncated text.
   */
  redactEvidence(value: Json): Json {
    const redacted = redactJson(value, this.#encodings);
    const text = typeof redacted === "string" ? redacted : JSON.stringify(redacted);
    return text.length > maxEvidenceLength ? truncateText(text, maxEvidenceLength) : redacted;
  }

  /** Redacts a source's facts for a packet. */
  redactFacts(value: Json): Json {
    return redactJson(
      value,
      this.#encodings.filter(({ length }) => length >= minSecretLengthInFacts),
    );
  }

  /** Replaces each credential in `text` with a hash that `revealSecrets` resolves. */
  concealSecrets(text: string): string {
    return createRedactor(this.#encodings, formatSecretMarker)(text);
  }

  revealSecrets(text: string): string {
    return text.replace(/<secret:[\da-f]{32}>/g, (marker) => {
      const secret = this.#encodings.find((encoding) => formatSecretMarker(encoding) === marker);
      if (secret === undefined) throw new Error("a credential in the job's reference has changed");
      return secret;
    });
  }

  formatError(error: unknown): string {
    // A host with several addresses throws an AggregateError: one error per address, no message.
    const cause: unknown = error instanceof AggregateError ? error.errors[0] : error;
    const message = cause instanceof Error ? cause.message : String(cause);
    return truncateText(createRedactor(this.#encodings)(message), maxReasonLength);
  }
}
