import { type Command, Option } from "commander";
import type { Countersign, Review, ReviewFilter, ReviewPage } from "../../client/index.ts";
import { Problem } from "../../domain/problem.ts";
import { createClient } from "../api-client.ts";
import { printCsv } from "../csv-export.ts";
import { addCommand, parseNonNegativeInteger } from "../options.ts";
import { formatQueue } from "../output/queue-text.ts";
import { formatEvent, renderReviewDetails, renderRoundDetails } from "../output/review-details.ts";
import { formatReviewList } from "../output/review-text.ts";
import { formatJson, type OutputOptions, printLines, printResult } from "../output/terminal.ts";
import { addReviewFilterOptions } from "../review-filter-options.ts";
import { fetchTimelineEvents } from "../timeline.ts";

export function addQueryCommands(program: Command): void {
  const listCommand = addCommand(program, "list", {
    summary: "list reviews, newest first",
    details:
      "A review must match every filter. It matches a repeated filter with any of the values, except that it needs every --label.",
    examples: [
      'list --search "lindq 4512"',
      "list --since 2030-05-01 --until 2030-05-31 --flag self-approved,overridden",
      "list --operation deploy --since 2030-05-01 --until 2030-05-31 --csv > may.csv",
    ],
  });
  addReviewFilterOptions(listCommand)
    .option("--waiting-for-me", "only those on which it is your turn")
    .option("--search <words>", "with these words, or words that begin with them, anywhere")
    .option(
      "--limit <number>",
      "at most this many: by default 50, or with --csv all",
      parseNonNegativeInteger,
    )
    .option("--after <cursor>", "continue an earlier list from this cursor")
    .addOption(new Option("--csv", "print CSV, for a spreadsheet").conflicts("json"))
    .action(async ({ json, csv, ...filter }: ReviewFilter & OutputOptions & { csv?: boolean }) => {
      if (csv) return printCsv(createClient(), filter);
      printResult(
        { json },
        await fetchReviews(createClient(), { limit: 50, ...filter, brief: !json }),
        formatReviewList,
      );
    });

  addCommand(program, "queue", {
    summary: "list the reviews on which it is your turn, most urgent first",
    details: "The earliest deadline comes first, and then the oldest review.",
  })
    .option("--limit <number>", "at most this many", parseNonNegativeInteger, 50)
    .action(async ({ json, limit }: OutputOptions & { limit: number }) => {
      printResult({ json }, await createClient().queue({ limit }), formatQueue);
    });

  addCommand(program, "show <id>", {
    summary: "show the action, facts, decisions and outcome",
    details:
      'It also shows what changed since the previous round, and truncates nothing. Text after `│` was written by a proposer, a reviewer, a source or a destination; `┆` continues a line that is too wide for the terminal. `⟦U+202E⟧` is a character that would be invisible, change how the text looks or pass for another. In a comparison, `-`, `+` and `~` mark a line that was removed, added or only respaced. `"5"` is a string, and `5` a number.',
    arguments: { id: "the review's ID" },
  })
    .option(
      "--round <number>",
      "show that round instead of the current one",
      parseNonNegativeInteger,
    )
    .action(async (id: string, { json, round }: OutputOptions & { round?: number }) => {
      const client = createClient();
      if (round === undefined) {
        const review = await client.get(id);
        return printLines(json ? [formatJson(review)] : await renderReviewDetails(client, review));
      }
      const view = await client.round(id, round);
      printLines(json ? [formatJson(view)] : await renderRoundDetails(client, id, view));
    });

  addCommand(program, "events [id]", {
    summary: "list the events of one review, or all that you may see",
    details: "With --json, each event is one line.",
    arguments: { id: "the review; without it, the feed of all events" },
    examples: ["events --after now --follow"],
  })
    .option("--after <cursor>", "only those after this `position`, or after `now`")
    .option("--follow", "keep printing events as they happen")
    .action(
      async (
        id: string | undefined,
        options: OutputOptions & { after?: string; follow?: boolean },
      ) => {
        const client = createClient(options.follow ? { retries: Infinity } : {});
        const formatEntry = options.json ? formatJson : formatEvent;
        let { after, follow } = options;
        if (id !== undefined) {
          if (follow || after)
            throw new Problem(
              "invalid",
              "--after and --follow apply to the feed of all events: omit the review ID.",
            );
          return printLines((await fetchTimelineEvents(client, id)).map(formatEntry));
        }
        // `--follow` retries indefinitely, so check first that the URL is reachable.
        if (follow) await createClient().me();
        for (let more = true; more || follow;) {
          const feed = await client.events({
            after,
            limit: 1000,
            wait: follow ? "25s" : undefined,
          });
          printLines(feed.events.map(formatEntry));
          ({ next: after, more } = feed);
        }
      },
    );
}

/** The server may return short pages, so this paginates until `filter.limit` or the last page. */
async function fetchReviews(
  client: Countersign,
  filter: ReviewFilter & { limit: number },
): Promise<ReviewPage> {
  const reviews: Review[] = [];
  let { after } = filter;
  do {
    const page = await client.list({
      ...filter,
      after,
      limit: Math.min(200, filter.limit - reviews.length),
    });
    reviews.push(...page.reviews);
    after = page.next ?? undefined;
  } while (after && reviews.length < filter.limit);
  return { reviews, next: after ?? null };
}
