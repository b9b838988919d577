import { z } from "zod";
import type { Proposal } from "../../domain/api/requests.ts";
import { Problem } from "../../domain/problem.ts";
import { describeUnshownFile, hashFiles, readAttachment } from "./files.ts";
import type { PipedInput } from "./piped-input.ts";
import type { CommandLocation } from "./repository.ts";

export const CommandPayload = z.strictObject({
  command: z.array(z.string()).min(1),
  directory: z.string(),
  repository: z.string().exactOptional(),
  files: z.record(z.string(), z.string()),
  /** The hash of the piped input, if there is any. */
  input: z.string().exactOptional(),
});
export type CommandPayload = z.infer<typeof CommandPayload>;

export interface CommandProposal extends Pick<Proposal, "attachments"> {
  payload: CommandPayload;
}

/** What reviewers see of a command. The payload binds each file and the input by its hash. */
export async function buildCommandProposal(
  command: string[],
  location: CommandLocation,
  input: PipedInput,
  paths: { file: string[]; attach: string[] },
): Promise<CommandProposal> {
  const payload: CommandPayload = {
    command,
    ...location,
    files: await hashFiles(paths.file),
  };
  const attachments: NonNullable<Proposal["attachments"]> = [];
  for (const path of paths.attach) {
    const { hash, size, text } = await readAttachment(path);
    if (text === undefined)
      throw new Problem(
        "invalid",
        `--attach ${path} holds ${describeUnshownFile(size)}. Use --file.`,
      );
    payload.files[path] = hash;
    attachments.push({ name: path, text });
  }
  const piped = input.type === "file" ? input.content : undefined;
  if (piped?.size) {
    payload.input = piped.hash;
    attachments.push(
      piped.text === undefined
        ? {
            name: "Standard input, not shown",
            text: `It holds ${describeUnshownFile(piped.size)}.`,
          }
        : { name: "Standard input", text: piped.text },
    );
  }
  return { payload, attachments: attachments.length > 0 ? attachments : undefined };
}
