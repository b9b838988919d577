import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { checkConformance, type Subject } from "../../connectors/conformance/index.ts";
import { validateInput } from "../../domain/api/validation.ts";
import { DestinationDefinition } from "../../domain/config/destinations.ts";
import { startJobService } from "../support/job-service.ts";
import {
  createOperation,
  createTimeoutSignal,
  openTestDestination,
  openUnmanagedDestination,
  sendJson,
  startHttpServer,
  testConformance,
} from "./support.ts";

const operation = createOperation("api");

async function openJobDestination(job?: object, definition = {}, environment = {}) {
  const service = await startJobService();
  const destination = await openTestDestination(
    { ...service.define(job), ...definition },
    environment,
  );
  return {
    service,
    send: () => destination.send(operation, createTimeoutSignal()),
    poll: (reference?: string) => destination.poll!(operation, reference!, createTimeoutSignal()),
  };
}

describe("the response to a send", () => {
  test.each([
    ["a relative Location", undefined, "../jobs/job-1?view=full", "/jobs/job-1?view=full"],
    ["an absolute Location", undefined, "ORIGIN/jobs/job-1", "/jobs/job-1"],
    ["a Location whose path starts with two slashes", undefined, "ORIGIN//jobs", "//jobs"],
    ["a pointer", "ORIGIN/jobs/{/data/id}?of={target}", "/ignored", "/jobs/a%2Fb%3F?of=api"],
    ["a 64-bit ID", "ORIGIN/jobs/{/number}", "/ignored", "/jobs/12345678901234567891"],
    ["a URL in the body", "{/data/link}", "/ignored", "/jobs/from-body"],
  ])("%s gives the job's URL", async (_, url, location, expectedPath) => {
    const service = await startJobService();
    const fillOrigin = (text?: string) => text?.replace("ORIGIN", service.url);
    service.overrides.send = (response) =>
      response
        .writeHead(202, { location: fillOrigin(location) })
        .end('{"number":12345678901234567891,"data":{"id":"a/b?","link":"/jobs/from-body"}}');
    const destination = await openTestDestination(
      service.define(url ? { url: fillOrigin(url) } : {}),
    );
    const { result, job } = await destination.send(operation, createTimeoutSignal());
    await destination.poll!(operation, job!, createTimeoutSignal());

    expect(result).toBe("accepted");
    expect(service.requests[1]).toMatchObject({ method: "GET", url: expectedPath });
  });

  test("a job on another origin is not followed", async () => {
    const other = await startHttpServer((_, response) => sendJson(response, 200, {}));
    const { service, send } = await openJobDestination();
    for (const location of [
      `${other.url}/jobs/1`,
      `//${other.host}:${other.port}/jobs/1`,
      `\\\\${other.host}:${other.port}/jobs/1`,
      `http://${service.host}:${service.port}@${other.host}:${other.port}/`,
      `https://${service.host}:${service.port}/jobs/1`,
      `blob:${service.url}/jobs/1`,
    ]) {
      service.overrides.send = (response) => response.writeHead(202, { location }).end();
      expect(await send()).toMatchObject({ result: "unknown", jobError: "other-origin" });
    }
    expect(other.requests).toEqual([]);
  });

  test.each(
    [
      ["<html>", "malformed", "not JSON"],
      ['{"id":"a","id":"b"}', "malformed", "duplicate key"],
      [JSON.stringify({ id: "a", log: "x".repeat(2 ** 20) }), "oversized", "larger than 1 MiB"],
      [JSON.stringify({ id: "x".repeat(3000) }), "oversized", "longer than 2048"],
      ['{"id":null}', "missing-url", "no string or number at /id"],
      ['{"id":".."}', "missing-url", "cannot be a URL segment"],
      ['{"id":""}', "missing-url", "cannot be a URL segment"],
    ].map(([body, jobError, reason]) => ({ body, jobError, reason })),
  )("$reason is $jobError", async ({ body, jobError, reason }) => {
    const service = await startJobService();
    service.overrides.send = (response) => response.writeHead(202).end(body);
    const destination = await openTestDestination(
      service.define({ url: `${service.url}/jobs/{/id}` }),
    );
    expect(await destination.send(operation, createTimeoutSignal())).toMatchObject({
      result: "unknown",
      jobError,
      evidence: { reason: expect.stringContaining(reason!) },
    });
  });

  test.each([
    [undefined, 200, "succeeded", "applied"],
    [undefined, 200, "failed", "incomplete"],
    [undefined, 422, "failed", "refused"],
    [undefined, 201, "running", "accepted"],
    [undefined, 200, undefined, "applied"],
    [[201], 201, undefined, "accepted"],
  ])(
    "with statuses %j, %i with a job that has %s is %s",
    async (statuses, httpStatus, status, result) => {
      const { service, send } = await openJobDestination(statuses && { statuses });
      service.overrides.send = (response) =>
        sendJson(response.setHeader("location", "/jobs/job-1"), httpStatus, { status });
      expect((await send()).result).toBe(result);
    },
  );

  test("a 200 that shows an unfinished job, and does not name it, is unknown", async () => {
    const { service, send } = await openJobDestination();
    service.overrides.send = (response) => sendJson(response, 200, { status: "queued" });
    expect(await send()).toMatchObject({ result: "unknown", jobError: "missing-url" });
  });

  test("a credential in the job's URL is sent, and is not in the result", async () => {
    const token = "s3cr3t-t0ken-of-the-service";
    const headers = { Authorization: `Bearer \${TOKEN}` };
    const { service, send, poll } = await openJobDestination({}, { headers }, { TOKEN: token });
    service.overrides.send = (response) =>
      response.writeHead(202, { location: `/jobs/job-1?key=${token}` }).end();
    const sendResult = await send();

    expect(JSON.stringify(sendResult)).not.toContain(token);
    expect((await poll(sendResult.job)).result).toBe("running");
    expect(service.requests[1]).toMatchObject({
      url: `/jobs/job-1?key=${token}`,
      headers: { authorization: `Bearer ${token}` },
    });
  });
});

describe("the response to a poll", () => {
  const succeeded = '{"status":"succeeded"}';
  const oversized = JSON.stringify({ status: "succeeded", log: "x".repeat(2 ** 20) });

  test("only a complete 200 ends a job, and a redirect is not followed", async () => {
    const { service, send, poll } = await openJobDestination();
    const { job } = await send();
    const cases: [number, string, string, string?][] = [
      [200, succeeded, "applied"],
      [200, '{"status":"failed"}', "incomplete"],
      [200, '{"status":"cancelled"}', "incomplete"],
      [200, '{"status":"queued"}', "running"],
      [202, "", "running"],
      [202, succeeded, "running"],
      [200, "<h1>succeeded</h1>", "unknown", "malformed"],
      [200, '{"status":"failed","status":"succeeded"}', "unknown", "malformed"],
      [200, '{"status":["succeeded"]}', "unknown", "malformed"],
      [200, '{"state":"succeeded"}', "unknown", "malformed"],
      [200, succeeded.slice(0, -1), "unknown", "malformed"],
      [200, oversized, "unknown", "oversized"],
      [303, succeeded, "unknown", "redirect"],
      [404, '{"status":"failed"}', "unknown", "http-status"],
      [500, succeeded, "unknown", "http-status"],
    ];
    for (const [status, body, ...expected] of cases) {
      service.overrides.poll = (response) =>
        response.writeHead(status, { location: "/next" }).end(body);
      const { result, jobError } = await poll(job);
      expect([result, jobError].filter(Boolean), `${status} ${body.slice(0, 50)}`).toEqual(
        expected,
      );
    }
    expect(service.requests).toHaveLength(1 + cases.length);
  });
});

test.each([
  [{ url: "https://other.example/jobs/{/id}" }, {}, "must be on the destination's own origin"],
  [{ url: "https://deploy.example{/id}" }, {}, "must not have a placeholder in its host"],
  [{ success: {} }, {}, "must name a value"],
  [{ failure: { "/status": ["failed", "done"] } }, {}, "must differ from success"],
  [{}, { successStatuses: [200, 202] }, "cannot contain 202, which starts a job"],
])("the job %j with %j is refused", (job, options, message) => {
  const definition = {
    type: "http",
    url: "https://deploy.example/deployments",
    job: { success: { "/status": "done" }, ...job },
    ...options,
  };
  expect(() => validateInput(DestinationDefinition, definition)).toThrow(message);
});

describe("a module", () => {
  async function openModule(methods: string) {
    const directory = await mkdtemp(join(tmpdir(), "countersign-job-"));
    onTestFinished(() => rm(directory, { recursive: true }));
    const path = join(directory, "destination.mjs");
    await writeFile(path, `export default ({ secrets }) => ({ ${methods} });`);
    const definition = { type: "module", path, secrets: { key: `\${KEY}` } };
    return openTestDestination(definition, { KEY: "the-secret-key" });
  }

  test("polls with the job that its send returned", async () => {
    const destination = await openModule(`
      send: async () => ({ result: "accepted", job: "7?" + secrets.key }),
      poll: async (_, job) => ({ result: job === "7?" + secrets.key ? "incomplete" : "running" })`);
    const { result, job } = await destination.send(operation, createTimeoutSignal());
    expect(result).toBe("accepted");
    expect(job).not.toContain("the-secret-key");
    expect(await destination.poll!(operation, job!, createTimeoutSignal())).toEqual({
      result: "incomplete",
    });
  });

  test.each([
    ["no poll function", `send: async () => ({ result: "accepted", job: "7" })`],
    ["no job", `send: async () => ({ result: "accepted" }), poll() {}`],
  ])("that accepts with %s is unknown", async (_, methods) => {
    const destination = await openModule(methods);
    expect(await destination.send(operation, createTimeoutSignal())).toMatchObject({
      result: "unknown",
      jobError: "malformed",
    });
  });
});

describe("conformance", () => {
  async function createJobSubject(job?: object): Promise<Subject> {
    const service = await startJobService();
    const listJobs = (name: string) => service.jobs.filter(({ target }) => target === name);
    return {
      server: service,
      open: ({ host, port }) =>
        openUnmanagedDestination(service.define(job, `http://${host}:${port}`)),
      action: (name) => createOperation(name).action,
      incompleteAction: (name) => createOperation(name, { isBroken: true }).action,
      finishJobs(name) {
        for (const job of listJobs(name))
          job.status = job.payload.isBroken ? "failed" : "succeeded";
      },
      effects: (name) => listJobs(name).filter(({ status }) => status === "succeeded").length,
    };
  }

  testConformance(createJobSubject);

  test.each([
    [
      { success: { "/status": ["running", "succeeded"] } },
      "the poll of an unfinished job was applied",
    ],
    [{ failure: { "/status": "cancelled" } }, "an action that stops partway was running"],
    [{ success: { "/status": "done" } }, "the poll of a finished job was running"],
  ])("the job %j fails the suite", async (job, reason) => {
    const failures = await checkConformance(await createJobSubject(job));
    expect(failures.map((failure) => failure.reason).join("\n")).toContain(reason);
  });
});
