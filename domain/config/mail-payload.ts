import { z } from "zod";
import type { Action } from "../api/requests.ts";
import type { Json } from "../values.ts";
import { MailAddress } from "./destinations.ts";

const Addresses = z.union([MailAddress, z.array(MailAddress).min(1).max(100)], {
  error: "must be an address, or a list of 1 to 100 addresses",
});

/** Strings only: given an object, nodemailer would read a file or fetch a URL. */
export const MailPayload = z
  .strictObject({
    to: Addresses,
    cc: Addresses.optional(),
    bcc: Addresses.optional(),
    replyTo: Addresses.optional(),
    subject: z
      .string()
      .regex(/^\P{Cc}*$/u, "must be one line without control characters")
      .refine(
        (subject) => !/=\?[^?]+\?[bq]\?/i.test(subject),
        "must not contain a MIME encoded word, which recipients would see as other text",
      ),
    text: z.string().optional(),
    html: z.string().optional(),
  })
  .refine(({ text, html }) => text !== undefined || html !== undefined, "needs text or html");

/** The payload with its default: `to` is the target. */
export function applyMailDefaults({ target, payload }: Action): Json {
  const isRecord = typeof payload === "object" && !Array.isArray(payload);
  return isRecord ? { to: target, ...payload } : payload;
}

/** The target and every recipient. It accepts an invalid payload, as stored reviews may have one. */
export function listMailRecipients({ target, payload }: Action): string[] {
  const { to, cc, bcc } = (payload ?? {}) as Record<string, Json>;
  return [target, to, cc, bcc].flat().filter((address) => typeof address === "string");
}
