import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { PausedOperation } from "../domain/api/pause.ts";
import { validateInput } from "../domain/api/validation.ts";
import { assertAllowed } from "../domain/policy/access.ts";
import { mayAudit, type Principal } from "../domain/principal.ts";
import { Problem } from "../domain/problem.ts";
import { ContextKey, Id } from "../domain/values.ts";
import { authenticateRequest, runAsViewer, ViewerChangedError } from "./authentication.ts";
import { createRequestLimiter, type RequestLimiter } from "./request-limit.ts";
import type { Services } from "./services.ts";
import { ViewerCache } from "./viewer-cache.ts";

type PathParameters<Path> = Path extends `${string}{${infer Name}}${infer Rest}`
  ? Record<Name, string> & PathParameters<Rest>
  : unknown;

/** An API route. Validation, types and the OpenAPI document are all derived from it. */
export interface Route<
  Path extends string = string,
  Body = unknown,
  Query = unknown,
  Reply = unknown,
> {
  method: "GET" | "PUT" | "POST" | "DELETE";
  path: Path;
  summary: string;
  isAdminOnly?: boolean;
  /** It starts a transaction before it has any effect or result, so that alone can authenticate it. */
  isTransactional?: boolean;
  /** With `isAdminOnly`: an auditor may call it too. */
  allowsAuditors?: boolean;
  body?: z.ZodType<Body>;
  query?: z.ZodType<Query>;
  reply: z.ZodType<Reply>;
  handle(input: {
    viewer: Principal;
    params: PathParameters<Path>;
    body: Body;
    query: Query;
    response: FastifyReply;
  }): Promise<Reply>;
}

const EmptyQuery = z.strictObject({});

/** The schema of each parameter in the route path `path`. */
export function getPathParameterSchema(path: string): z.ZodType<string> {
  if (path.startsWith("/v1/pauses/")) return PausedOperation;
  return path.startsWith("/v1/contexts/") ? ContextKey : Id;
}

export class Api {
  readonly routes: Route[] = [];
  readonly services: Services;
  readonly #app: FastifyInstance;
  readonly #limitRequest: RequestLimiter;
  readonly #viewerCache: ViewerCache;

  constructor(app: FastifyInstance, services: Services) {
    this.#app = app;
    this.services = services;
    this.#limitRequest = createRequestLimiter(app, services);
    app.decorateRequest("viewer", null);
    app.decorateRequest("isViewerUnverified", false);
    this.#viewerCache = new ViewerCache(services);
  }

  addRoute<Path extends string, Body, Query, Reply>(route: Route<Path, Body, Query, Reply>): void {
    this.routes.push(route as Route);
    const PathParametersSchema = z.record(z.string(), getPathParameterSchema(route.path));
    const authorizeRequest = async (request: FastifyRequest): Promise<void> => {
      request.setDecorator("isViewerUnverified", false);
      if (route.isTransactional) this.#viewerCache.delete(request);
      const viewer = await authenticateRequest(this.services, request);
      assertAllowed(
        !route.isAdminOnly || (route.allowsAuditors ? mayAudit(viewer) : viewer.administrator),
        `Only an administrator${route.allowsAuditors ? " or an auditor" : ""} may do this.`,
      );
      request.setDecorator("viewer", viewer);
      if (route.isTransactional) this.#viewerCache.set(request, viewer);
    };
    const handleRequest = (request: FastifyRequest, response: FastifyReply): Promise<Reply> =>
      route.handle({
        viewer: request.getDecorator<Principal>("viewer"),
        params: validateInput(PathParametersSchema, {
          ...(request.params as object),
        }) as PathParameters<Path>,
        query: validateInput(route.query ?? (EmptyQuery as z.ZodType), {
          ...(request.query as object),
        }) as Query,
        body: (route.body &&
          validateInput(route.body, request.body === undefined ? {} : request.body)) as Body,
        response,
      });

    this.#app.route({
      method: route.method,
      url: route.path.replace(/\{(\w+)\}/g, ":$1"),
      // Runs before the body is read, so that an unauthenticated client's body is never parsed.
      onRequest: async (request, response) => {
        response.header("cache-control", "no-store");
        await this.#limitRequest(request, response);
        const cachedViewer = route.isTransactional && this.#viewerCache.get(request);
        if (cachedViewer) request.setDecorator("viewer", cachedViewer);
        else await authorizeRequest(request);
        // The client decides when the body arrives, so the credential may be revoked by then.
        request.setDecorator("isViewerUnverified", Boolean(cachedViewer) || !request.raw.complete);
      },
      handler: async (request, response) => {
        if (route.method === "GET") return handleRequest(request, response);
        // A dry run starts no transaction.
        if (!route.isTransactional && request.getDecorator("isViewerUnverified"))
          await authorizeRequest(request);
        for (;;) {
          try {
            return await runAsViewer(this.services, request, async () =>
              handleRequest(request, response),
            );
          } catch (error) {
            // A refusal that came before the first transaction was based on the cached viewer.
            const isUnverifiedRefusal =
              error instanceof Problem && request.getDecorator("isViewerUnverified");
            if (!(error instanceof ViewerChangedError || isUnverifiedRefusal)) throw error;
            await authorizeRequest(request);
          }
        }
      },
    });
  }
}
