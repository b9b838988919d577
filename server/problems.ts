import { STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { Problem } from "../domain/problem.ts";
import { isDatabaseOutage } from "../ledger/index.ts";

const mediaType = "application/problem+json";

/** Serializes a problem as an RFC 9457 body. */
function serializeProblem({ status, code, message }: Problem): string {
  return JSON.stringify({
    type: "about:blank",
    title: STATUS_CODES[status],
    status,
    code,
    detail: message.toWellFormed(),
  });
}

function toProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  const { statusCode = 500, message } = error as FastifyError;
  if (statusCode === 413)
    return new Problem(
      "too-large",
      "The body is larger than 1 MiB. Link large content as an attachment.",
    );
  if (statusCode === 429) return new Problem("rate-limited", `${message}.`);
  if (statusCode < 500)
    return new Problem("invalid", `The request is malformed: ${message.slice(0, 300)}.`);
  if (isDatabaseOutage(error))
    return new Problem(
      "unavailable",
      "The ledger cannot be reached. It is safe to repeat the request.",
    );
  return new Problem(
    "internal",
    "Internal error; the server log has the cause. It is safe to repeat the request.",
  );
}

export function sendProblem(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const problem = toProblem(error);
  if (problem.status >= 500)
    request.log.error(
      { err: error, route: request.routeOptions.url, params: request.params },
      "Request failed",
    );
  if (problem.status === 401) reply.header("www-authenticate", "Bearer");
  reply.status(problem.status).type(mediaType).send(serializeProblem(problem));
}

/** Handles input that Node's HTTP parser rejected, for which there is no request object. */
export function handleClientError(error: NodeJS.ErrnoException, socket: Socket): void {
  if (!socket.writable) return void socket.destroy();
  const problem =
    error.code === "HPE_HEADER_OVERFLOW"
      ? new Problem("too-large", "The URL and headers are too large.")
      : new Problem("invalid", `The request is not valid HTTP: ${error.message}.`);
  const body = serializeProblem(problem);
  const head = `HTTP/1.1 ${problem.status} ${STATUS_CODES[problem.status]}\r\nConnection: close\r\nContent-Type: ${mediaType}`;
  socket.end(`${head}\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
}
