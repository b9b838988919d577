import { fastifyRateLimit } from "@fastify/rate-limit";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { Problem } from "../../domain/problem.ts";

const failureLimit = { max: 60, timeWindow: 60_000 };

type RateLimiter = ReturnType<FastifyInstance["createRateLimit"]>;

/** Counts only failures, per IP address, so that successful requests have no overhead. */
export async function registerFailureRateLimits(app: FastifyInstance): Promise<void> {
  await app.register(fastifyRateLimit, { global: false });
  app.decorate<RateLimiter>("countFailure", app.createRateLimit(failureLimit));
  app.addHook("onError", async (_, reply, error) => {
    if (error.code === "rate-limited" && !reply.hasHeader("retry-after"))
      reply.header("retry-after", failureLimit.timeWindow / 1000);
  });
}

/**
 * Counts an invalid token and returns the problem to throw. Call it after checking the token, so
 * that a valid token from a rate-limited IP address still works. It is therefore a token's length
 * that defeats guessing.
 */
export async function recordTokenFailure(
  request: FastifyRequest,
  detail: string,
): Promise<Problem> {
  const result = await request.server.getDecorator<RateLimiter>("countFailure")(request);
  return !result.isAllowed && result.isExceeded
    ? new Problem("rate-limited", `${detail} Too many attempts from this address have failed.`)
    : new Problem("unauthenticated", detail);
}
