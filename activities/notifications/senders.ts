import { setTimeout as sleep } from "node:timers/promises";
import { Webhook } from "standardwebhooks";
import type { HttpClient } from "../../connectors/http/client.ts";
import { buildSignatureHeaders } from "../../connectors/http/destination.ts";
import type { Secrets } from "../../connectors/secrets.ts";
import { validateInput } from "../../domain/api/validation.ts";
import { SmtpDestination } from "../../domain/config/destinations.ts";
import { type Environment, resolveReferences } from "../../domain/config/environment.ts";
import type {
  MailChannel,
  SlackChannel,
  WebhookChannel,
} from "../../domain/config/notifications.ts";
import type { DeliveryFailure } from "../../ledger/index.ts";
import type { Message, WebhookMessage } from "./batches.ts";

/** The dependencies of one send. */
export interface SendContext {
  environment: Environment;
  httpClient: HttpClient;
  secrets: Secrets;
  signal: AbortSignal;
}

/** Slack's rate limit for an incoming webhook is one message per second. */
const slackSendIntervalMs = 1000;
/**
 * In characters. Slack documents the section limit. It also rejects blocks that total about 13,000
 * characters, including markup.
 */
const slackLimits = { section: 3000, message: 8000 };
const minSecretLength = 12;

export async function sendMail(
  { operations: _, host, port = 587, from, ...smtpOptions }: MailChannel,
  { id, to = "", content }: Message,
  { environment, secrets, signal }: SendContext,
): Promise<DeliveryFailure | undefined> {
  const { openSmtpDestination } = await import("../../connectors/smtp/destination.ts");
  const definition = validateInput(SmtpDestination, {
    ...smtpOptions,
    host: resolveReferences(host, environment),
    port: Number(resolveReferences(String(port), environment)),
    from: resolveReferences(from, environment),
  });
  const paragraphs = content.parts.map(
    ({ lines, action, link }) => `${lines.join("\n")}\n\n${action}: ${link}\n`,
  );
  // A mail client would decode `=?` as the start of a MIME encoded word.
  const payload = {
    subject: content.subject.replaceAll("=?", "= ?"),
    text: paragraphs.join("\n\n"),
  };
  const action = { operation: "notify", target: to, payload };
  const { result, evidence } = await openSmtpDestination(definition, secrets).send(
    { operationId: id, reviewId: "", claimedAt: "", action },
    signal,
  );
  if (result === "applied") return undefined;
  return { reason: (evidence as { reason: string }).reason, isRefusal: result === "refused" };
}

export async function sendSlackMessage(
  { url }: SlackChannel,
  { content: { subject, parts } }: Message,
  context: SendContext,
): Promise<DeliveryFailure | undefined> {
  // Slack's mentions and links all begin with `<`, and `&` begins its escapes.
  const escapeSlackText = (text: string): string =>
    text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const totalLinkLength = parts.reduce((length, { link }) => length + link.length, 0);
  const lengthPerPart = Math.floor((slackLimits.message - totalLinkLength) / parts.length);
  const maxSectionLength = Math.min(slackLimits.section, Math.max(lengthPerPart, 100));
  const truncateSection = (text: string): string =>
    text.length <= maxSectionLength
      ? text
      : `${text.slice(0, maxSectionLength - 1).replace(/&\w*$|\p{Cs}$/u, "")}…`;
  const buildPlainTextBlock = (text: string): object => ({
    type: "section",
    text: { type: "plain_text", text: truncateSection(escapeSlackText(text)), emoji: false },
  });
  const blocks = parts.flatMap(({ lines, action, link }) => [
    buildPlainTextBlock(lines.join("\n")),
    { type: "section", text: { type: "mrkdwn", text: `<${link}|${action}>` } },
  ]);
  const body = {
    text: escapeSlackText(subject),
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [buildPlainTextBlock(subject), ...blocks],
  };
  const failure = await postJson(url, {}, JSON.stringify(body), context);
  await sleep(slackSendIntervalMs);
  return failure;
}

export function sendWebhook(
  { url, headers, signingSecret }: WebhookChannel,
  message: WebhookMessage,
  context: SendContext,
): Promise<DeliveryFailure | undefined> {
  const body = JSON.stringify(message.body);
  const signature = buildSignatureHeaders(
    new Webhook(context.secrets.resolveText(signingSecret)),
    message.id,
    body,
  );
  return postJson(url, { ...context.secrets.resolveValues(headers), ...signature }, body, context);
}

async function postJson(
  urlTemplate: string,
  headers: Record<string, string>,
  body: string,
  { httpClient, secrets, signal }: SendContext,
): Promise<DeliveryFailure | undefined> {
  const url = new URL(secrets.resolveText(urlTemplate));
  // Error pages often quote the path, which contains the secret for Slack and other services.
  for (const segment of url.pathname.split("/"))
    if (segment.length >= minSecretLength && !urlTemplate.includes(segment))
      secrets.addSecret(segment);
  const response = await httpClient.sendRequest({ method: "POST", url, headers, body }, signal);
  if (response.status >= 200 && response.status < 300) return undefined;
  const reason = secrets.formatError(`HTTP ${response.status} ${response.body}`.trim());
  return { reason, isThrottled: response.status === 429 };
}
