import { isIP } from "node:net";
import { hostname } from "node:os";
import MailComposer from "nodemailer/lib/mail-composer";
import SMTPConnection, {
  type SentMessageInfo,
  type SMTPError,
} from "nodemailer/lib/smtp-connection";
import { validateInput } from "../../domain/api/validation.ts";
import type { SmtpDestination } from "../../domain/config/destinations.ts";
import { applyMailDefaults, MailPayload } from "../../domain/config/mail-payload.ts";
import { parseDurationMs } from "../../domain/values.ts";
import type { Destination, Operation, SendResult } from "../destination.ts";
import type { Secrets } from "../secrets.ts";

function getDomain(sender: string): string {
  return sender.replace(/^.*@|>$/g, "");
}

/** RFC 5321, section 2.3.5: the name in EHLO must be fully qualified, and a container's is not. */
export function getGreetingName(hostName: string, sender: string): string {
  const isQualified =
    hostName.includes(".") && !isIP(hostName) && !/\.local(domain)?$/i.test(hostName);
  return isQualified ? hostName : getDomain(sender);
}

async function composeMessage(
  { operationId, action }: Operation,
  from: string,
): Promise<MimeMessage> {
  const mail = validateInput(MailPayload, applyMailDefaults(action));
  const messageId = `<${operationId}@${getDomain(from)}>`;
  const node = new MailComposer({ ...mail, from, messageId }).compile();
  return { messageId, envelope: node.getEnvelope(), bytes: await node.build() };
}

interface MimeMessage {
  messageId: string;
  envelope: Parameters<SMTPConnection["send"]>[0];
  bytes: Buffer;
}

/**
 * A server accepts responsibility for a message only with a positive reply to the content. After a
 * 4xx or 5xx reply it must not deliver it (RFC 5321, section 4.2.5).
 */
function classifyError(
  { code, responseCode = 0 }: SMTPError,
  isSending: boolean,
): SendResult["result"] {
  const isPermanent = responseCode >= 500;
  if (!isSending) return code === "EAUTH" && isPermanent ? "refused" : "unsent";
  const isRejected = code === "EENVELOPE" || (code === "EMESSAGE" && responseCode >= 400);
  if (!isRejected) return "unknown";
  return isPermanent ? "refused" : "unsent";
}

export function openSmtpDestination(definition: SmtpDestination, secrets: Secrets): Destination {
  const { host, port, from, tls = port === 465 ? "implicit" : "starttls" } = definition;
  const user = definition.user && secrets.resolveValues({ user: definition.user }).user;
  const password = definition.password && secrets.resolveText(definition.password);
  if (password) secrets.addSecret(`\0${user}\0${password}`);
  const timeoutMs = parseDurationMs(definition.timeout);
  const options = {
    host,
    port,
    name: getGreetingName(hostname(), from),
    secure: tls === "implicit",
    requireTLS: tls === "starttls",
    ignoreTLS: tls === "none",
    connectionTimeout: timeoutMs,
    greetingTimeout: timeoutMs,
    socketTimeout: timeoutMs,
  };

  function buildAcceptedResult(message: MimeMessage, sentInfo: SentMessageInfo): SendResult {
    const { accepted, rejected, rejectedErrors = [], response = "" } = sentInfo;
    const evidence = {
      messageId: message.messageId,
      accepted,
      rejected,
      response: secrets.redactEvidence(response),
    };
    if (rejected.length === 0) return { result: "applied", evidence };
    const reason = `the server rejected ${rejected.length} of ${accepted.length + rejected.length} recipients: ${secrets.formatError(rejectedErrors[0]?.response)}`;
    return { result: "incomplete", evidence: { ...evidence, reason } };
  }

  function deliverMessage(message: MimeMessage, signal: AbortSignal): Promise<SendResult> {
    const connection = new SMTPConnection(options);
    let isSending = false;
    return new Promise((resolve) => {
      const handleError = (error: SMTPError): void => {
        const evidence = { messageId: message.messageId, reason: secrets.formatError(error) };
        const result = classifyError(error, isSending);
        // As with greylisting or a full mailbox. 421 means that the whole service is unavailable.
        const isDeferred =
          result === "unsent" && error.command === "RCPT TO" && error.responseCode !== 421;
        resolve({ result, evidence, ...(isDeferred && { isDeferred }) });
        connection.close();
      };
      const handleAbort = (): void => handleError(new Error("timed out waiting for a response"));
      const sendMessage = (): void => {
        isSending = true;
        connection.send(message.envelope, message.bytes, (error, sentInfo) => {
          if (error || !sentInfo)
            return handleError(error ?? new Error("the server sent no response"));
          resolve(buildAcceptedResult(message, sentInfo));
          connection.quit();
        });
      };
      if (signal.aborted) return handleAbort();
      signal.addEventListener("abort", handleAbort);
      connection
        .on("error", handleError)
        .once("end", () => signal.removeEventListener("abort", handleAbort));
      connection.connect((error) => {
        if (error) handleError(error);
        else if (password)
          connection.login({ user, pass: password }, (error) =>
            error ? handleError(error) : sendMessage(),
          );
        else sendMessage();
      });
    });
  }

  return {
    send: (operation, signal) =>
      composeMessage(operation, from).then(
        (message) => deliverMessage(message, signal),
        (error) => ({
          result: "refused",
          evidence: { reason: `the payload is not a valid email: ${secrets.formatError(error)}` },
        }),
      ),
  };
}
