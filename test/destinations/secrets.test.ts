import { describe, expect, test } from "vitest";
import { parseConfiguration } from "../../cli/configuration-file.ts";
import { parseJsonBody } from "../../connectors/http/response.ts";
import {
  createOperation,
  createTimeoutSignal,
  openTestDestination,
  sendJson,
  startHttpServer,
} from "./support.ts";

type Environment = Record<string, string>;

/** Returns the definition that the ledger stores for an HTTP destination with `fields`. */
function loadDefinition(fields: object, environment: Environment) {
  const site = { type: "http", ...fields };
  const text = JSON.stringify({ policies: {}, operations: {}, destinations: { site } });
  return parseConfiguration(text, { file: "c.yaml", environment }).destinations.site!;
}

async function sendOperation(definition: object, environment: Environment) {
  const destination = await openTestDestination(definition, environment);
  return destination.send(createOperation("E17"), createTimeoutSignal());
}

describe("a secret in a URL that comes from a variable", () => {
  const token = "Zq81xK4mTT0pLw93bVc7";

  test.each([
    ["${HOOK}", `/services/T01/${token}`, token],
    ["${HOOK}", "/hooks/topsecret", "topsecret"],
    ["${HOOK}", `/hooks/{target}/${token}/`, token],
    ["${HOOK}", `/hooks?sig=${token}&id={target}`, token],
    ["${HOOK}/send/{target}", `/bot123:${token}`, token],
  ])("is sent, but neither stored nor recorded: %s with %s", async (url, path, secret) => {
    const server = await startHttpServer((request, response) =>
      sendJson(response, 201, { id: "re_1", self: request.url }),
    );
    const environment = { HOOK: server.url + path };
    const definition = loadDefinition({ url }, environment);
    const { evidence } = await sendOperation(definition, environment);

    expect(server.requests.map((request) => request.url)).toEqual([
      url.replace("${HOOK}", path).replace("{target}", "E17"),
    ]);
    expect(evidence).toMatchObject({ status: 201, body: { id: "re_1" } });
    expect(JSON.stringify([definition, evidence])).not.toContain(secret);
    expect(definition).toMatchObject({ url: expect.stringContaining(server.url) });
  });

  test("is recognized in a variable that supplies only the path", async () => {
    const server = await startHttpServer((_, response) => sendJson(response, 201, { token }));
    const environment = { HOOK: `T01/B01/${token}` };
    const definition = loadDefinition({ url: `${server.url}/services/\${HOOK}` }, environment);
    const { evidence } = await sendOperation(definition, environment);
    expect(server.requests[0]?.url).toBe(`/services/T01/B01/${token}`);
    expect(JSON.stringify([definition, evidence])).not.toContain(token);
  });

  test("cannot be changed on a worker, because the approval covers the address", async () => {
    const server = await startHttpServer((_, response) => sendJson(response, 201, {}));
    const definition = loadDefinition({ url: "${HOOK}" }, { HOOK: `${server.url}/a/${token}` });
    const changed = { HOOK: `${server.url}/b/${token}` };
    await expect(sendOperation(definition, changed)).rejects.toThrow(
      "The environment variable HOOK differs from its value when the configuration was applied",
    );
    expect(server.requests).toEqual([]);
    expect(loadDefinition({ url: "${HOOK}" }, changed)).not.toEqual(definition);
  });

  test("is not assumed in an ordinary base URL, which workers therefore do not need", () => {
    const environment = { SITE: "https://cms.example/wp-json/wp/v2" };
    expect(loadDefinition({ url: "${SITE}/posts" }, environment)).toMatchObject({
      url: "https://cms.example/wp-json/wp/v2/posts",
    });
  });
});

describe("a receipt", () => {
  async function readEchoedReceipt(fields: object, environment: Environment, body: object) {
    const server = await startHttpServer((_, response) => sendJson(response, 201, body));
    const url = `${server.url}/refunds?shop=\${SHOP}`;
    const { evidence } = await sendOperation({ type: "http", url, ...fields }, environment);
    return (evidence as { body: object }).body;
  }

  test.each(["2", "2025-09-30.clover"])(
    "keeps the setting %s and masks the token",
    async (version) => {
      const headers = { "X-Api-Version": "${API_VERSION}", Authorization: "Bearer ${LOGIN}" };
      const environment = { API_VERSION: version, SHOP: "east", LOGIN: "hunter7" };
      const receipt = { id: "re_20425", quantity: 2, version, shop: "east" };
      expect(
        await readEchoedReceipt({ headers }, environment, { ...receipt, by: "hunter7" }),
      ).toEqual({ ...receipt, by: "[secret]" });
    },
  );

  test("masks a short credential only where it is a whole word", async () => {
    const headers = { "X-Api-Key": "${A}", Cookie: "${B}" };
    const environment = { A: "204", B: "secret", SHOP: "east" };
    const body = { id: "re_20425", note: "key=204, secret" };
    expect(await readEchoedReceipt({ headers }, environment, body)).toEqual({
      id: "re_20425",
      note: "key=[secret], [secret]",
    });
  });

  test("masks a long value, whatever its header and variable are called", async () => {
    const environment = { VENDOR: "f3a9c1d27b6e4058", SHOP: "east" };
    const fields = { headers: { "X-Vendor": "${VENDOR}" } };
    expect(await readEchoedReceipt(fields, environment, { by: environment.VENDOR })).toEqual({
      by: "[secret]",
    });
  });
});

test.each([
  "hunter2",
  '{"hunter2":1,"hunter2":2}',
  '{"hunter2":"\\ud800"}',
  `{"hunter2":${"[".repeat(70)}${"]".repeat(70)}}`,
])("the error for the response %s quotes none of it", (body) => {
  expect(() => parseJsonBody({ status: 200, headers: {}, body: Buffer.from(body) })).toThrow(
    /^the response (?!.*hunter2)/,
  );
});
