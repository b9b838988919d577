import { type Command, Option } from "commander";
import type { TaskKind } from "../../domain/api/work-list.ts";
import { isChannelFailing, isDestinationFailing } from "../../domain/presentation/work-list.ts";
import { createClient } from "../api-client.ts";
import { addCommand, parseNonNegativeInteger } from "../options.ts";
import { type OutputOptions, printResult } from "../output/terminal.ts";
import { formatWorkList } from "../output/work-list-text.ts";

/** For the help text. Importing the `TaskKind` schema would load zod for every command. */
const taskKinds: Record<TaskKind, true> = {
  unknown: true,
  failed: true,
  blocked: true,
  unsent: true,
};

export function addWorkListCommands(program: Command): void {
  addCommand(program, "operations", {
    summary: "list all that needs an operator",
    details:
      "Reviews come oldest first, each with what happened and what to do. It also shows pauses, open circuit breakers and, to administrators, failing notification channels.",
  })
    .addOption(
      new Option("--kind <kind>", "only reviews of this kind").choices(Object.keys(taskKinds)),
    )
    .option("--limit <count>", "at most this many reviews (default: 20)", parseNonNegativeInteger)
    .option("--after <cursor>", "continue an earlier list")
    .action(
      async ({
        json,
        ...query
      }: OutputOptions & { kind?: TaskKind; limit?: number; after?: string }) => {
        const client = createClient();
        const { principal } = await client.me();
        const [workList, { pauses }, { destinations }, { channels }] = await Promise.all([
          client.getWorkList(query),
          client.listPauses(),
          client.listDestinations(),
          principal.administrator ? client.admin.listChannels() : { channels: [] },
        ]);
        const overview = {
          ...workList,
          pauses,
          destinations: destinations.filter(isDestinationFailing),
          channels: channels.filter(isChannelFailing),
        };
        printResult({ json }, overview, formatWorkList);
      },
    );

  addCommand(program, "resend <channel>", {
    summary: "send a channel's failing and abandoned notifications now",
    details: "For administrators.",
    arguments: { channel: "the channel's name" },
  })
    .option("--discard", "discard the abandoned ones instead")
    .action(async (channel: string, options: OutputOptions & { discard?: boolean }) => {
      const { admin } = createClient();
      const result = await (options.discard
        ? admin.discardAbandonedNotifications(channel)
        : admin.resendNotifications(channel));
      printResult(options, result, () => [
        options.discard
          ? `The abandoned notifications of ${channel} are discarded.`
          : `The notifications of ${channel} are being sent.`,
      ]);
    });
}
