/**
 * The connectors' own messages. Any other text comes from a driver, the network or the response, and
 * may name a host, a database, a table or a fact.
 */
const publicErrorPatterns = [
  /^timed out waiting for a response$/,
  /^the response (has status \d+|is not JSON|is incomplete|is larger than 1 MiB)$/,
  /^the response has no value at /,
  /^the query returned (no row|more than one row|two columns of the same name)$/,
  /^the result is larger than 1 MiB$/,
];

/** Returns the description of a failed source read that proposers and reviewers may see. */
export function redactReadError(message: string): string {
  return publicErrorPatterns.some((pattern) => pattern.test(message))
    ? message
    : "the read failed, and an operator can see why";
}
