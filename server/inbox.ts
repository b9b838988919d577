import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fastifyCookie } from "@fastify/cookie";
import { fastifyHelmet } from "@fastify/helmet";
import { fastifyStatic } from "@fastify/static";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { applyAccessLifetime } from "../ledger/index.ts";
import type { Api } from "./api.ts";
import { addIdentityRoutes } from "./routes/identities.ts";
import { addLinkSignInRoutes, addSignInLinkRoute } from "./sign-in/links.ts";
import { readOidcSettings } from "./sign-in/oidc-settings.ts";
import { addSignOutRoute } from "./sign-in/sessions.ts";

const pagePaths = ["/", "/all", "/history/*", "/operations", "/reviews/*", "/sign-in"];
const selfSource = ["'self'"];
const noSource = ["'none'"];

/** Registers the inbox's pages and its sign-in routes. */
export async function serveInbox(app: FastifyInstance, api: Api): Promise<void> {
  const oidcSettings = readOidcSettings(api.services);
  addSignInLinkRoute(api);
  addIdentityRoutes(api, oidcSettings);
  if (oidcSettings) await applyAccessLifetime(api.services.ledger, oidcSettings.ACCESS_LASTS);
  // A separate Fastify scope, so that these hooks do not run for API requests.
  await app.register(async (browserScope) => {
    await browserScope.register(fastifyCookie);
    await browserScope.register(fastifyHelmet, {
      contentSecurityPolicy: {
        useDefaults: false,
        directives: {
          defaultSrc: noSource,
          scriptSrc: selfSource,
          styleSrc: selfSource,
          fontSrc: selfSource,
          imgSrc: [...selfSource, "data:"],
          connectSrc: selfSource,
          formAction: selfSource,
          baseUri: noSource,
          frameAncestors: noSource,
        },
      },
      xFrameOptions: { action: "deny" },
      // HSTS applies to the whole host, so the proxy that terminates TLS should set it.
      strictTransportSecurity: false,
    });
    browserScope.addHook("onRequest", async (_, reply) => {
      reply.header("cache-control", "no-store");
    });
    await servePages(browserScope);
    addLinkSignInRoutes(browserScope, api.services);
    addSignOutRoute(browserScope, api.services);
    if (oidcSettings)
      (await import("./sign-in/oidc.ts")).addOidcSignInRoutes(
        browserScope,
        api.services,
        oidcSettings,
      );
    browserScope.get("/auth/methods", async () => ({ oidc: Boolean(oidcSettings) }));
  });
}

/** Whether a browser is navigating to an address outside the API. */
export function isPageRequest({ url, headers }: FastifyRequest): boolean {
  return Boolean(headers.accept?.includes("text/html")) && !url.startsWith("/v1/");
}

async function servePages(app: FastifyInstance): Promise<void> {
  const outputDirectory = dirname(
    createRequire(import.meta.url).resolve("#built/workflow-bundle.js"),
  );
  await app.register(fastifyStatic, { root: join(outputDirectory, "inbox"), serve: false });
  for (const pagePath of pagePaths)
    app.get(pagePath, (_, reply) => reply.sendFile("index.html", { cacheControl: false }));
  // A browser at a mistyped address gets the inbox's own page; a program gets the API's problem.
  app.get("/*", (request, reply) =>
    isPageRequest(request)
      ? reply.status(404).sendFile("index.html", { cacheControl: false })
      : reply.callNotFound(),
  );
  // These file names contain a content hash.
  app.get<{ Params: { file: string } }>("/assets/:file(^[\\w.-]+$)", ({ params }, reply) =>
    reply.sendFile(`assets/${params.file}`, { maxAge: "365d", immutable: true }),
  );
}
