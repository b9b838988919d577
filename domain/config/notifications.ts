import { z } from "zod";
import { Duration, Id, Pattern, parseDurationMs } from "../values.ts";
import { createHeadersSchema, createUrlTemplateSchema } from "./connections.ts";
import { SmtpDestination } from "./destinations.ts";
import { hasReference, Secret } from "./environment.ts";

/** Each channel occupies one of a worker's activity slots while it sends. */
const maxChannels = 20;

/** Accepts what `schema` does, or a `${NAME}` reference, which the worker resolves and validates. */
function withEnvironmentReference<Base extends z.ZodType>(base: Base, schema: z.ZodType): Base {
  return base.superRefine((value, context) => {
    if (hasReference(String(value))) return;
    for (const { message } of schema.safeParse(value).error?.issues ?? [])
      context.addIssue({ code: "custom", message });
  });
}

const ChannelUrl = withEnvironmentReference(z.string(), createUrlTemplateSchema([]));

const channelFields = {
  operations: z
    .array(Pattern)
    .min(1)
    .max(200)
    .optional()
    .describe("Restricts the channel to the reviews of these operations."),
  timeout: Duration.refine((timeout) => parseDurationMs(timeout) <= 30_000, "must be at most 30s")
    .default("15s")
    .describe("The time limit of one message. At most `30s`."),
};

const smtpFields = SmtpDestination.shape;

const MailChannel = z
  .strictObject({
    type: smtpFields.type.describe("Mails each person whom an event concerns, at their `email`."),
    host: withEnvironmentReference(z.string(), smtpFields.host).describe(
      "The mail server's name or IP address.",
    ),
    port: withEnvironmentReference(z.union([z.number(), z.string()]), smtpFields.port)
      .optional()
      .meta({
        description: "The mail server's port.",
        default: 587,
      }),
    tls: smtpFields.tls,
    user: smtpFields.user,
    password: smtpFields.password,
    from: withEnvironmentReference(z.string(), smtpFields.from).describe(
      "The sender, as in `Approvals <approvals@example.com>`.",
    ),
    ...channelFields,
  })
  .refine(({ user, password }) => !user === !password, {
    path: ["password"],
    error: "and user go together: give both or neither",
  });
export type MailChannel = z.infer<typeof MailChannel>;

const WebhookChannel = z.strictObject({
  type: z
    .literal("webhook")
    .describe(
      "Posts every event, signed as Standard Webhooks specifies. Delivery is at least once.",
    ),
  url: ChannelUrl.describe("Any 2xx response counts as delivered. Redirects are not followed."),
  signingSecret: Secret.describe("`whsec_` and 24 to 64 random bytes in Base64."),
  headers: createHeadersSchema([]).optional().describe("Sent with every request."),
  ...channelFields,
});
export type WebhookChannel = z.infer<typeof WebhookChannel>;

const SlackChannel = z.strictObject({
  type: z
    .literal("slack")
    .describe(
      "Posts to one Slack channel. Everyone in it sees the titles and targets, so narrow it with `operations`.",
    ),
  url: Secret.describe("The URL of an incoming webhook."),
  ...channelFields,
});
export type SlackChannel = z.infer<typeof SlackChannel>;

const SlackAppChannel = z.strictObject({
  type: z
    .literal("slack-app")
    .describe(
      "Sends direct messages in which reviewers decide, under a policy with `slackDecisions`. Only one channel may have this type.",
    ),
  botToken: Secret.describe("The app's bot token, `xoxb-…`."),
  appToken: Secret.describe("An app-level token, `xapp-…`, with the scope `connections:write`."),
  apiUrl: ChannelUrl.optional().meta({
    description: "The base URL of Slack's Web API. GovSlack has another.",
    default: "https://slack.com/api/",
  }),
  ...channelFields,
});
export type SlackAppChannel = z.infer<typeof SlackAppChannel>;

const ChannelDefinition = z.discriminatedUnion("type", [
  MailChannel,
  WebhookChannel,
  SlackChannel,
  SlackAppChannel,
]);
export type ChannelDefinition = z.infer<typeof ChannelDefinition>;

export const Notifications = z.strictObject({
  remindAfter: Duration.default("24h").describe(
    "The delay from the start of a reviewer's turn to their one reminder.",
  ),
  channels: z
    .record(Id, ChannelDefinition)
    .refine(
      (channels) => Object.keys(channels).length <= maxChannels,
      `must be at most ${maxChannels}`,
    )
    .refine(
      (channels) => Object.values(channels).filter(({ type }) => type === "slack-app").length <= 1,
      "may have only one of type slack-app",
    )
    .describe(
      "At most 20, by name. A channel starts when it is applied, and replays nothing earlier. Renaming one keeps its unsent events; removing one drops them.",
    ),
});
export type Notifications = z.infer<typeof Notifications>;
