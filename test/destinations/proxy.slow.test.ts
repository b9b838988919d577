import { execFileSync } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { type AddressInfo, connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import tls from "node:tls";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { findFreePort } from "../../cli/dev/ports.ts";
import {
  createOperation,
  createTimeoutSignal,
  openTestDestination,
  startHttpServer,
} from "./support.ts";

/** Returns a private key and its self-signed certificate for 127.0.0.1, as one PEM text. */
const generateCertificate = (name: string) =>
  execFileSync(
    "openssl",
    `req -x509 -newkey ed25519 -nodes -keyout - -subj /CN=${name} -addext subjectAltName=IP:127.0.0.1`.split(
      " ",
    ),
    { encoding: "utf8", stdio: ["ignore", "pipe", "ignore"] },
  );
const trustedPem = generateCertificate("trusted");
const defaultAuthorities = tls.getCACertificates();
tls.setDefaultCACertificates([trustedPem.slice(trustedPem.indexOf("-----BEGIN CERT"))]);
afterAll(() => tls.setDefaultCACertificates(defaultAuthorities));

async function startListening(server: http.Server) {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

async function startSecureService(pem = trustedPem) {
  const requests: http.IncomingMessage[] = [];
  const server = https.createServer({ key: pem, cert: pem }, (request, response) => {
    requests.push(request);
    if (request.url === "/drop") response.destroy();
    else response.end();
  });
  const address = await startListening(server);
  return { address, url: `https://${address}/{target}`, requests };
}

function openTunnel(request: http.IncomingMessage, socket: Socket) {
  const upstream = connect(Number(request.url?.split(":")[1]), "127.0.0.1", () => {
    socket.write("HTTP/1.1 200 Connection established\r\n\r\n");
    socket.pipe(upstream).pipe(socket);
  }).on("error", () => socket.end("HTTP/1.1 502 Bad Gateway\r\n\r\n"));
}

async function startProxy(
  handleConnect: (...args: Parameters<typeof openTunnel>) => unknown = openTunnel,
) {
  const tunnels: http.IncomingMessage[] = [];
  const server = http.createServer().on("connect", (request, socket: Socket) => {
    tunnels.push(request);
    handleConnect(request, socket);
  });
  return { url: `http://ada:proxy-password@${await startListening(server)}`, tunnels };
}

async function openSender(url: string, environment: object) {
  const destination = await openTestDestination({ type: "http", url }, environment);
  return (target = "E17", signal = createTimeoutSignal()) =>
    destination.send(createOperation(target), signal);
}

test("HTTPS_PROXY tunnels requests, and only the proxy receives its credentials", async () => {
  const [service, proxy] = [await startSecureService(), await startProxy()];
  const send = await openSender(service.url, { HTTPS_PROXY: proxy.url });
  expect([(await send()).result, (await send()).result]).toEqual(["applied", "applied"]);
  expect(proxy.tunnels[0]).toMatchObject({
    url: service.address,
    headers: { "proxy-authorization": `Basic ${btoa("ada:proxy-password")}` },
  });
  expect(service.requests.map(({ headers }) => headers["proxy-authorization"])).toEqual([
    undefined,
    undefined,
  ]);
});

test("a tunnel may take longer to open than a connection may stay idle", async () => {
  const service = await startSecureService();
  const proxy = await startProxy((...args) => sleep(1300).then(() => openTunnel(...args)));
  const send = await openSender(service.url, { https_proxy: proxy.url });
  expect([(await send()).result, proxy.tunnels.length]).toEqual(["applied", 1]);
});

test("the client closes an idle tunnel", async () => {
  const service = await startSecureService();
  const proxy = await startProxy();
  await (await openSender(service.url, { HTTPS_PROXY: proxy.url }))();
  await expect.poll(() => proxy.tunnels[0]?.socket.destroyed).toBe(true);
});

test("NO_PROXY bypasses the proxy", async () => {
  const [service, proxy] = [await startSecureService(), await startProxy()];
  const send = await openSender(service.url, {
    HTTPS_PROXY: proxy.url,
    NO_PROXY: "a.example, 127.0.0.1",
  });
  expect([(await send()).result, proxy.tunnels]).toEqual(["applied", []]);
});

test("a connection that is lost after the request is unknown", async () => {
  const [service, proxy] = [await startSecureService(), await startProxy()];
  const send = await openSender(service.url, { HTTPS_PROXY: proxy.url });
  expect([(await send("drop")).result, service.requests.length]).toEqual(["unknown", 1]);
});

test.each([
  ["407", (_, socket) => socket.write("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")],
  ["403", (_, socket) => socket.end("HTTP/1.1 403 Forbidden\r\n\r\n")],
  ["ended unexpectedly", (_, socket) => socket.end()],
  ["TLS", (_, socket) => socket.end("HTTP/1.1 200 Connection established\r\n\r\n")],
])("a tunnel that fails (%s) is unsent", async (cause, handleConnect) => {
  const [service, proxy] = [await startSecureService(), await startProxy(handleConnect)];
  const observation = await (await openSender(service.url, { HTTPS_PROXY: proxy.url }))();
  expect(observation).toEqual({
    result: "unsent",
    evidence: { reason: expect.stringContaining(cause) },
  });
  expect(JSON.stringify(observation)).not.toContain("proxy-password");
  expect(service.requests).toEqual([]);
});

test("a proxy without a scheme is an HTTP proxy", async () => {
  const [service, proxy] = [await startSecureService(), await startProxy()];
  const send = await openSender(service.url, { HTTPS_PROXY: proxy.url.replace("http://", "") });
  expect((await send()).result).toBe("applied");
  expect(proxy.tunnels.map(({ url }) => url)).toEqual([service.address]);
});

test.each(["socks5://ada:secret@127.0.0.1:1080", "ada:secret@127.0.0.1:port"])(
  "the proxy %s is refused, without its credentials in the error",
  async (https_proxy) => {
    const service = await startSecureService();
    await expect(openSender(service.url, { https_proxy })).rejects.toThrow(
      /^https_proxy must be an http:\/\/ or https:\/\/ URL, or host:port\.$/,
    );
  },
);

test("a stopped proxy, a stopped destination and an untrusted certificate are unsent", async () => {
  const [service, proxy] = [
    await startSecureService(generateCertificate("untrusted")),
    await startProxy(),
  ];
  const closedAddress = `127.0.0.1:${await findFreePort()}`;
  for (const [url, HTTPS_PROXY, cause] of [
    [service.url, `http://${closedAddress}`, "ECONNREFUSED"],
    [`https://${closedAddress}/`, proxy.url, "502"],
    [service.url, proxy.url, "self-signed"],
  ] as const) {
    expect(await (await openSender(url, { HTTPS_PROXY }))()).toEqual({
      result: "unsent",
      evidence: { reason: expect.stringContaining(cause) },
    });
  }
  expect(service.requests).toEqual([]);
});

test("a send that times out in the tunnel is unsent, and stays unsent when the tunnel opens", async () => {
  const service = await startSecureService();
  const controller = new AbortController();
  const firstTunnel = Promise.withResolvers<Parameters<typeof openTunnel>>();
  const proxy = await startProxy((...args) => {
    if (controller.signal.aborted) return openTunnel(...args);
    firstTunnel.resolve(args);
    controller.abort();
  });
  const send = await openSender(service.url, { HTTPS_PROXY: proxy.url });
  expect((await send("aborted", controller.signal)).result).toBe("unsent");
  const [request, socket] = await firstTunnel.promise;
  openTunnel(request, socket);
  await once(socket, "end");
  await send("later");
  expect(service.requests.map(({ url }) => url)).toEqual(["/later"]);
});

test.each([
  [200, "applied"],
  [407, "unsent"],
  [502, "unknown"],
])("HTTP_PROXY receives the absolute URL, and its status %i is %s", async (status, expected) => {
  const service = await startHttpServer(() => {});
  const proxy = await startHttpServer((_, response) => response.writeHead(status).end());
  const send = await openSender(`${service.url}/{target}`, { HTTP_PROXY: proxy.url });
  expect((await send()).result).toBe(expected);
  expect([proxy.requests.map(({ url }) => url), service.requests]).toEqual([
    [`${service.url}/E17`],
    [],
  ]);
});
