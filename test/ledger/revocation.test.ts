import { once } from "node:events";
import { request as createRequest, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { sql } from "kysely";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { issueToken, listTokens, revokePrincipal } from "../../ledger/index.ts";
import { getCookieSettings } from "../../server/sign-in/sessions.ts";
import { setUpLedger } from "../support/ledger.ts";
import { expectRefusal } from "../support/scenario.ts";

const {
  buildConfiguration,
  clients,
  clock,
  configureAndPropose,
  createClient,
  getServices,
  resources,
} = setUpLedger();

let url: string;
let onAuthenticated = () => {};
beforeAll(async () => {
  // A request that passes its `onRequest` hooks gets a `data` listener from the body parser.
  resources.server.server.prependListener("request", (request) =>
    request.on("newListener", (event) => event === "data" && onAuthenticated()),
  );
  url = await resources.server.listen({ host: "127.0.0.1", port: 0 });
});

let principalCount = 0;

async function createHolder(grants: object, options = {}) {
  const id = `holder${++principalCount}`;
  await clients.admin.admin.putPrincipal(id, { kind: "human", ...grants });
  const { token, id: tokenId } = await issueToken(resources.ledger, "admin", id, options);
  return { id, token, tokenId, headers: { authorization: `Bearer ${token}` } };
}

/** Sends the headers and waits until they are accepted. The returned function sends the body. */
async function startRequest(method: string, path: string, headers: object, body: object) {
  const text = JSON.stringify(body);
  const request = createRequest(url + path, {
    method,
    headers: { ...headers, "content-length": Buffer.byteLength(text) },
  });
  const responseEvent = once(request, "response");
  await new Promise<void>((resolve) => {
    onAuthenticated = resolve;
    request.flushHeaders();
  });
  return async () => {
    request.end(text);
    const [response] = (await responseEvent) as [IncomingMessage];
    await json(response);
    return response.statusCode;
  };
}

const revocations = [
  ["token", 401, ({ id, tokenId }) => clients.admin.admin.revokeToken(id, tokenId)],
  ["right", 403, ({ id }) => clients.admin.admin.putPrincipal(id, { kind: "human" })],
] as const;

async function countEvents(): Promise<number> {
  return (await resources.ledger.db.selectFrom("events").select("number").execute()).length;
}

test.each([
  ["a valid command", "comments", { id: "second", text: "Again." }],
  ["an invalid command", "comments", {}],
  ["a refused command", "withdrawal", { id: "second" }],
])("%s gets 401 when its token was revoked right after another command", async (_, name, body) => {
  const { id, tokenId, headers } = await createHolder({ roles: ["facts"] });
  const review = await configureAndPropose();
  const sendCommand = async (name: string, body: object) => {
    const url = `/v1/reviews/${review.id}/${name}`;
    return (await resources.server.inject({ method: "POST", url, headers, body })).statusCode;
  };
  expect(await sendCommand("comments", { id: "first", text: "Once." })).toBe(200);
  await clients.admin.admin.revokeToken(id, tokenId);
  expect(await sendCommand(name, body)).toBe(401);
  expect(await review.listEvents("commented")).toHaveLength(1);
});

describe("a request whose body arrives late", () => {
  const startApproval = async (headers: object) => {
    const review = await configureAndPropose();
    const body = { id: "d1", digest: review.first.digest, role: "facts", verdict: "approve" };
    const path = `/v1/reviews/${review.id}/decisions`;
    return { review, sendBody: await startRequest("POST", path, headers, body) };
  };

  test.each([
    ["its token is revoked", ({ id, tokenId }) => clients.admin.admin.revokeToken(id, tokenId)],
    ["its principal is revoked", ({ id }) => clients.admin.admin.revokePrincipal(id)],
    ["its token expires", () => clock.advance("1h")],
  ])("approves nothing after %s", async (_, invalidateToken) => {
    const holder = await createHolder({ roles: ["facts"] }, { lasts: "1h" });
    const { review, sendBody } = await startApproval(holder.headers);
    await invalidateToken(holder);
    expect(await sendBody()).toBe(401);
    expect(await review.listEvents("decided")).toEqual([]);
  });

  test("approves nothing after its session ends", async () => {
    const holder = await createHolder({ roles: ["facts"] }, { purpose: "session" });
    const cookie = `${getCookieSettings(getServices(), "session").name}=${holder.token}`;
    const { review, sendBody } = await startApproval({ cookie, "x-countersign-inbox": "1" });
    await clients.admin.admin.revokeToken(holder.id, holder.tokenId);
    expect(await sendBody()).toBe(401);
    expect(await review.listEvents("decided")).toEqual([]);
  });

  test("still counts after an unrelated change of grants", async () => {
    const holder = await createHolder({ roles: ["facts"] });
    const { review, sendBody } = await startApproval(holder.headers);
    await clients.admin.admin.putPrincipal(holder.id, { kind: "human", roles: ["facts", "legal"] });
    expect(await sendBody()).toBe(200);
    expect(await review.listCountedPrincipals()).toEqual([holder.id]);
  });

  describe.each([
    ["PUT", "/v1/contexts/late", () => ({ facts: 1 })],
    ["PUT", "/v1/configuration", () => buildConfiguration({ operation: { contexts: [] } })],
    ["PUT", "/v1/configuration?dryRun=true", () => buildConfiguration()],
    ["PUT", "/v1/principals/late", () => ({ kind: "human", administrator: true })],
    ["POST", "/v1/principals/fay/tokens", () => ({})],
    ["POST", "/v1/principals/fay/links", () => ({})],
    ["DELETE", "/v1/principals/lee", () => ({})],
  ])("%s %s", (method, path, buildBody) => {
    test.each(revocations)(
      "is refused once its %s is revoked",
      async (_, expectedStatus, revokeAccess) => {
        const holder = await createHolder({ administrator: true });
        const sendBody = await startRequest(method, path, holder.headers, buildBody());
        await revokeAccess(holder);
        const eventCount = await countEvents();
        expect(await sendBody()).toBe(expectedStatus);
        expect(await countEvents()).toBe(eventCount);
      },
    );
  });
});

describe("a write that races with a revocation", () => {
  /** The number of transactions that wait for a PostgreSQL lock. */
  const countLockWaiters = async () =>
    (await sql`select 1 from pg_locks where not granted`.execute(resources.ledger.db)).rows.length;

  test.each(revocations)(
    "never commits after that of its %s",
    async (_, expectedStatus, revokeAccess) => {
      const holder = await createHolder({ writesContexts: ["*"] });
      const key = `race:${holder.id}`;
      const { db, engine } = resources.ledger;
      await clients.admin.putContext(key, 1);
      const writeFacts = () =>
        createClient(holder.token)
          .putContext(key, 2)
          .then(
            () => "committed",
            ({ status }) => status,
          );
      if (engine === "sqlite") {
        // Both requests are authenticated before either transaction starts.
        const [, result] = await Promise.all([revokeAccess(holder), writeFacts()]);
        expect(result).toBe(expectedStatus);
        expect((await clients.admin.getContext(key)).facts).toBe(1);
        return;
      }
      // The write's transaction pauses after it has read the context, so the revocation must wait.
      const [paused, resumed] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
      const contextQueries = new WeakSet<object>();
      resources.ledger.db = db.withPlugin({
        transformQuery({ node, queryId }) {
          if (JSON.stringify(node).includes(`context/${key}`)) contextQueries.add(queryId);
          return node;
        },
        async transformResult({ result, queryId }) {
          if (!contextQueries.has(queryId)) return result;
          paused.resolve();
          await resumed.promise;
          return result;
        },
      });
      onTestFinished(() => {
        resumed.resolve();
        resources.ledger.db = db;
      });
      const write = writeFacts();
      await paused.promise;
      let isRevoked = false;
      const revocation = revokeAccess(holder).then(() => {
        isRevoked = true;
      });
      await expect.poll(async () => isRevoked || (await countLockWaiters()) > 0).toBe(true);
      expect(isRevoked).toBe(false);
      resumed.resolve();
      expect(await write).toBe("committed");
      await revocation;
      expect(await writeFacts()).toBe(expectedStatus);
    },
  );
});

test("an administrator can revoke itself, with all of its tokens", async () => {
  const holder = await createHolder({ administrator: true });
  await clients.admin.admin.issueToken(holder.id);
  await createClient(holder.token).admin.revokePrincipal(holder.id);
  expect(await listTokens(resources.ledger, holder.id)).toEqual([]);
});

test("a revoked principal gets no link, and no session from a sign-in that was under way", async () => {
  const { id } = await createHolder({ roles: ["facts"] });
  await revokePrincipal(resources.ledger, "admin", id);
  await expectRefusal(clients.admin.admin.signInLink(id), "conflict", `${id} is revoked`);
  await expectRefusal(issueToken(resources.ledger, id, id, { purpose: "session" }), "conflict");
  expect(await listTokens(resources.ledger, id)).toEqual([]);
});
