import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { hashText } from "../domain/digest.ts";
import { Problem } from "../domain/problem.ts";
import { getCredential } from "./authentication.ts";
import type { Services } from "./services.ts";

/** The client's retries outlast one window. */
export const timeWindow = 5000;
export const maxRequests = 2500;
/** One process can make several hundred calls a second, of two requests each. These are counted apart. */
export const maxCallRequests = 10_000;
const callRoutes = ["/v1/calls", "/v1/reviews/:id/outcome"];

function getLimit({ routeOptions }: FastifyRequest): number {
  return callRoutes.includes(routeOptions.url ?? "") ? maxCallRequests : maxRequests;
}

export type RequestLimiter = (request: FastifyRequest, response: FastifyReply) => Promise<void>;

/** Limits the requests of each token or session. A refusal costs no query, and reads no body. */
export function createRequestLimiter(app: FastifyInstance, services: Services): RequestLimiter {
  const countRequest = app.createRateLimit({
    timeWindow,
    max: getLimit,
    keyGenerator: (request) =>
      `${getLimit(request)}/${hashText(getCredential(services, request).token)}`,
  });
  return async (request, response) => {
    const result = await countRequest(request);
    if (result.isAllowed || !result.isExceeded) return;
    response.header("retry-after", result.ttlInSeconds);
    throw new Problem(
      "rate-limited",
      `This token has sent more than ${result.max} requests in ${timeWindow / 1000} seconds. Retry in ${result.ttlInSeconds} s.`,
    );
  };
}
