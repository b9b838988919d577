import type { WebClient } from "@slack/web-api";
import { z } from "zod";
import { Decision } from "../../domain/api/requests.ts";
import { parseJson, validateInput } from "../../domain/api/validation.ts";
import { hashJson } from "../../domain/digest.ts";
import { getSlackAlias } from "../../domain/policy/slack.ts";
import { formatReason } from "../../domain/presentation/reasons.ts";
import { Problem } from "../../domain/problem.ts";
import {
  executeCommand,
  lockPrincipalForShare,
  readHead,
  runWithPrecondition,
} from "../../ledger/index.ts";
import { signalReview } from "../../workflows/dispatch.ts";
import { signalNames } from "../../workflows/messages.ts";
import { buildSignalPayload } from "../../workflows/signal-payload.ts";
import type { Services } from "../services.ts";
import { buildParagraph } from "./blocks.ts";
import { buildModal, Control, reasonInputId } from "./controls.ts";

type InteractionServices = Pick<Services, "ledger" | "temporal" | "log" | "publicUrl">;

/** An interaction from Socket Mode. Slack shows an error unless `ack` is called within 3 seconds. */
export interface Envelope {
  body: unknown;
  ack(response?: object): Promise<void>;
}

const User = z.object({ id: z.string().regex(/^[A-Z0-9]{1,100}$/) });
const EncodedControl = z
  .string()
  .transform((text): unknown => parseJson(text))
  .pipe(Control);

const ButtonPress = z.object({
  type: z.literal("block_actions"),
  user: User,
  trigger_id: z.string(),
  container: z.object({ channel_id: z.string() }),
  actions: z.tuple([z.object({ value: EncodedControl })]),
});

const InputState = z.object({ value: z.string().nullish() });
const ModalSubmission = z.object({
  type: z.literal("view_submission"),
  user: User,
  view: z.object({
    private_metadata: EncodedControl,
    state: z.object({
      values: z.object({ [reasonInputId]: z.object({ [reasonInputId]: InputState }) }),
    }),
  }),
});

const Interaction = z.discriminatedUnion("type", [ButtonPress, ModalSubmission]);

/** `unlessLast`: the approval would now complete the policy, so the reviewer must confirm it. */
type DecisionResult = { status: "counted" | "unlessLast" } | { status: "refused"; text: string };

export async function handleInteraction(
  services: InteractionServices,
  api: WebClient,
  { body, ack }: Envelope,
): Promise<void> {
  const interaction = validateInput(Interaction, body);
  const userId = interaction.user.id;

  if (interaction.type === "view_submission") {
    const { private_metadata: control, state } = interaction.view;
    const reason = state.values[reasonInputId][reasonInputId].value ?? undefined;
    // Acknowledged afterwards, so that a refusal keeps the modal open with the reason in it.
    const result = await submitDecision(services, userId, control, reason);
    if (result.status === "refused")
      return ack({ response_action: "errors", errors: { [reasonInputId]: result.text } });
    if (result.status === "counted") return ack();
    return ack({ response_action: "update", view: buildModal({ ...control, isLast: true }) });
  }

  await ack();
  const { trigger_id, container, actions } = interaction;
  const [{ value: control }] = actions;
  if (control.verdict === "reject" || control.requiresReason) {
    await api.views.open({ trigger_id, view: buildModal(control) });
    return;
  }
  const result = await submitDecision(services, userId, control);
  if (result.status === "unlessLast")
    await api.views.open({ trigger_id, view: buildModal({ ...control, isLast: true }) });
  if (result.status === "refused")
    await api.chat.postEphemeral({
      channel: container.channel_id,
      user: userId,
      text: "Your decision needs attention.",
      blocks: [buildParagraph([result.text])],
    });
}

async function submitDecision(
  services: InteractionServices,
  userId: string,
  control: Control,
  reason?: string,
): Promise<DecisionResult> {
  try {
    await recordDecision(services, userId, control, reason);
    return { status: "counted" };
  } catch (error) {
    const fields = { review: control.review, slackUser: userId, cause: (error as Error).message };
    if (!(error instanceof Problem)) {
      services.log.warn(fields, "Could not record a decision from Slack");
      return { status: "refused", text: "Your decision may not have been recorded. Try again." };
    }
    if (error.code === "changed") return { status: "unlessLast" };
    services.log.info({ ...fields, cause: error.code }, "Refused a decision from Slack");
    return { status: "refused", text: `Your decision was not counted. ${error.message}` };
  }
}

/** Throws a `Problem` unless the decision counts. */
async function recordDecision(
  services: InteractionServices,
  slackUserId: string,
  control: Control,
  reason?: string,
): Promise<void> {
  const { ledger, temporal, log } = services;
  const { review, digest, role, verdict, isLast } = control;
  const alias = getSlackAlias(slackUserId);
  const sender = (await readHead(ledger.db, "alias", alias))?.principal;
  if (!sender)
    throw new Problem("unauthenticated", `Nobody has the alias ${alias}. Ask an administrator.`);
  // A double click has the same ID on every worker, so it is one decision.
  const id = `slack-${hashJson([alias, control, reason]).slice(-32)}`;
  const unlessLast = verdict === "approve" && !isLast;
  const body = validateInput(Decision, { id, digest, role, verdict, reason, unlessLast });
  const command = { type: "decide", sender, body, slackUserId } as const;
  const committed = await runWithPrecondition(
    (db) => lockPrincipalForShare(ledger, db, sender),
    () => executeCommand(ledger, review, command),
  );
  const { refusal, shouldSignal } = committed;
  // Not awaited, because of the acknowledgement's deadline.
  if (shouldSignal)
    signalReview(
      temporal,
      review,
      signalNames.decision,
      buildSignalPayload(services, command, committed),
    ).catch(({ message: cause }: Error) =>
      log.warn({ review, cause }, "Could not signal Temporal; the sweep will retry"),
    );
  if (refusal) throw new Problem(refusal.code, formatReason(refusal.reason, sender));
}
