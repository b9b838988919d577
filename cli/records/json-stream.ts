import { maxDepth, parseJson } from "../../domain/api/validation.ts";
import { VerificationError } from "../../domain/verification/verification-error.ts";

/** Parses concatenated JSON objects from `chunks`, regardless of line breaks. */
export async function* parseJsonStream(chunks: AsyncIterable<string>): AsyncGenerator<unknown> {
  let bufferedText = "";
  let depth = 0;
  let isInString = false;
  let isEscaped = false;
  for await (const chunk of chunks) {
    let startIndex = 0;
    for (let index = 0; index < chunk.length; index += 1) {
      const character = chunk[index] as string;
      if (isEscaped) isEscaped = false;
      else if (isInString) {
        isEscaped = character === "\\";
        isInString = character !== '"';
      } else if (character === "{") depth += 1;
      else if (depth === 0) assertWhitespace(character);
      else if (character === '"') isInString = true;
      else if (character === "}" && --depth === 0) {
        yield parseObject(bufferedText + chunk.slice(startIndex, index + 1));
        bufferedText = "";
        startIndex = index + 1;
      }
    }
    bufferedText += chunk.slice(startIndex);
  }
  if (depth > 0)
    throw new VerificationError(
      `Unexpected end of input: the file is cut off at object depth ${depth}.`,
    );
}

function assertWhitespace(character: string): void {
  if (!" \t\r\n".includes(character))
    throw new VerificationError(
      `It is not a record: it begins with ${JSON.stringify(character)}, not with "{".`,
    );
}

function parseObject(bufferedText: string): unknown {
  try {
    // A record nests a payload, which may itself be `maxDepth` deep, several levels down.
    return parseJson(bufferedText, 2 * maxDepth);
  } catch (error) {
    throw new VerificationError((error as Error).message);
  }
}
