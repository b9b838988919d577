import { findFreePort } from "../../cli/dev/ports.ts";
import { openServices } from "../../cli/services.ts";
import { Countersign } from "../../client/index.ts";
import { createServer } from "../../server/server.ts";

/** Starts a server without Temporal, which sign-in does not need. */
export async function startServer(environment: Record<string, string>, port?: number) {
  port ??= await findFreePort();
  const url = `http://127.0.0.1:${port}`;
  const services = await openServices({
    DATABASE_URL: "sqlite::memory:",
    TEMPORAL_ADDRESS: `127.0.0.1:${await findFreePort()}`,
    COUNTERSIGN_ADMIN_TOKEN: "the-test-administrator",
    COUNTERSIGN_PUBLIC_URL: url,
    COUNTERSIGN_LOG_LEVEL: process.env.TEST_LOG_LEVEL ?? "silent",
    ...environment,
  });
  const app = await createServer(services);
  await app.listen({ host: "127.0.0.1", port });
  const { admin } = new Countersign({ url, token: "the-test-administrator" });
  return { url, app, services, admin, stop: () => app.close().then(services.close) };
}

export const inboxHeaders = { "x-countersign-inbox": "1" };

/** Returns the `name=value` of the cookie that `response` sets for `purpose`. */
export function getCookie(response: Response, purpose = "session") {
  const cookies = response.headers.getSetCookie();
  return cookies.find((cookie) => cookie.includes(`countersign-${purpose}-`))?.split(";")[0] ?? "";
}
