import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { expect, test } from "vitest";
import { z } from "zod";
import { findFreePort } from "../../cli/dev/ports.ts";
import { findPythonProgram } from "../support/python.ts";
import { createCountingServer } from "./counting-server.ts";
import { exactResult, respondExactly } from "./echo-server.ts";
import { createFixture, currentRevisionOptions, startHttpServer } from "./mcp-support.ts";
import {
  cliPath,
  createTempDirectory,
  editAndApprove,
  startProcess,
  startStackForFile,
  submitDecision,
} from "./support.ts";

startStackForFile();

const countingServerCommand = [process.execPath, "test/adapters/counting-server.ts", "stdio"];

const gateFlags = ["--gate", "edit_*", "--gate", "write_file", "--timeout", "0"];

test("other tools pass through, and a gated one waits and returns the server's own result", async () => {
  const { connectGateway, path, waitForPendingReview, readNotes } = await createFixture();
  const { client, callTool } = await connectGateway(["--gate", "write_file"]);
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain("write_file");
  expect((await callTool("read_text_file", { path })).text).toBe("x");
  const writePromise = callTool("write_file", { path, content: "y" });
  const review = await waitForPendingReview();
  expect([review.target, review.packet!.action.payload, readNotes()]).toEqual([
    "notes/write_file",
    { path, content: "y" },
    "x",
  ]);
  await submitDecision(review);
  expect((await writePromise).structuredContent).toEqual({
    content: `Successfully wrote to ${path}`,
  });
  expect(readNotes()).toBe("y");
});

test("a repeat of an incomplete call says so, and waits for a new review", async () => {
  const { connectGateway, appendEdit, waitForPendingReview, readNotes, client } =
    await createFixture();
  const { callTool } = await connectGateway(gateFlags);
  await callTool("edit_file", appendEdit);
  const { id, packet } = await submitDecision(await waitForPendingReview());
  const { operationId } = await client.claim(id, packet!.action);
  await client.report(id, { operationId, status: "incomplete" });
  expect(await callTool("edit_file", appendEdit)).toMatchObject({
    isError: true,
    text: expect.stringMatching(/effects may remain.*It has not run yet/s),
  });
  expect(readNotes()).toBe("x");
});

test("a pending call links to its review; repeating it, even after a restart, runs once", async () => {
  const { connectGateway, appendEdit, waitForPendingReview, readNotes, listReviews, client } =
    await createFixture();
  const first = await connectGateway(gateFlags);
  await first.client.listTools();
  const pendingResult = await first.callTool("edit_file", appendEdit);
  const review = await waitForPendingReview();
  expect(pendingResult).toMatchObject({
    isError: true,
    text: expect.stringContaining(client.link(review.id)),
  });
  await first.client.close();
  await submitDecision(review);

  const { callTool, client: secondClient } = await connectGateway(gateFlags);
  await secondClient.listTools();
  await Promise.all([callTool("edit_file", appendEdit), callTool("edit_file", appendEdit)]);
  expect((await callTool("edit_file", appendEdit)).text).toMatch(
    /already ran.*countersign_again.*x\+/s,
  );
  expect([readNotes(), (await listReviews()).length]).toEqual(["x+", 1]);

  const repeatArgs = { ...appendEdit, countersign_again: review.id };
  await callTool("edit_file", repeatArgs);
  await submitDecision(await waitForPendingReview());
  await callTool("edit_file", repeatArgs);
  await callTool("edit_file", repeatArgs);
  expect([readNotes(), (await listReviews()).length]).toEqual(["x++", 2]);
});

test("the model is told of an edit, a rejection and an error", async () => {
  const { connectGateway, path, waitForPendingReview, readNotes } = await createFixture();
  const { client, callTool } = await connectGateway([...gateFlags, "--harmless", "Access denied*"]);
  await client.listTools();
  const callAfterReview = async (
    name: string,
    args: object,
    decideReview: (review: any) => Promise<unknown>,
  ) => {
    await callTool(name, args);
    await decideReview(await waitForPendingReview());
    return callTool(name, args);
  };
  const edited = await callAfterReview("write_file", { path, content: "rude" }, (review) =>
    editAndApprove(review, { payload: { path, content: "polite" } }, "Tone"),
  );
  expect(edited.text).toMatch(/rita edited.*polite.*Tone.*Successfully wrote/s);
  expect(edited.structuredContent).toBeUndefined();
  expect(
    await callAfterReview("write_file", { path, content: "" }, (review) =>
      submitDecision(review, "reject", "Keep it"),
    ),
  ).toMatchObject({
    isError: true,
    text: expect.stringContaining("Keep it"),
  });
  const retargeted = await callAfterReview("write_file", { path, content: "z" }, (review) =>
    editAndApprove(review, { target: "notes/move_file" }),
  );
  expect(retargeted.text).toContain("did not run");
  expect((await callTool("write_file", { path, content: 2 ** 60 })).text).toContain("too large");
  expect((await callTool("write_file", { path, countersign_again: 5 })).text).toMatch(
    /^This call ran nothing\. \/countersign_again: .*string/,
  );
  const mismatch = { path, edits: [{ oldText: "absent", newText: "" }] };
  expect((await callAfterReview("edit_file", mismatch, submitDecision)).text).toMatch(
    /some effects may remain/s,
  );
  expect((await callAfterReview("write_file", { path }, submitDecision)).text).toContain(
    "had no effect",
  );
  expect(
    (
      await callAfterReview(
        "write_file",
        { path: join(createTempDirectory(), "outside"), content: "" },
        submitDecision,
      )
    ).text,
  ).toContain("had no effect");
  expect(readNotes()).toBe("polite");
});

test.each(["run", "free"])(
  "writing on, off, on under the operation %s ends at on",
  async (operation) => {
    const { connectGateway, path, waitForPendingReview, readNotes } = await createFixture();
    const { callTool } = await connectGateway(["--gate", `write_file=${operation}`]);
    for (const content of ["on", "off", "on"]) {
      const writePromise = callTool("write_file", { path, content });
      if (operation === "run") await submitDecision(await waitForPendingReview());
      expect([(await writePromise).text, readNotes()]).toEqual([
        `Successfully wrote to ${path}`,
        content,
      ]);
    }
    const { text } = await callTool("write_file", { path, content: "on" });
    expect(text).toMatch(/^Nothing ran now.*countersign_again/s);
    expect(text).not.toContain("with again");
  },
);

test("a write runs again after another tool has moved its file", async () => {
  const { connectGateway, path, readNotes } = await createFixture();
  const { callTool } = await connectGateway(["--gate", "*=free"]);
  await callTool("write_file", { path, content: "y" });
  await callTool("move_file", { source: path, destination: `${path}.old` });
  expect((await callTool("write_file", { path, content: "y" })).text).toMatch(/^Successfully/);
  expect(readNotes()).toBe("y");
});

test("a tool that errs on a missing directory gets a new review, and then succeeds", async () => {
  const { connectGateway, directory, waitForPendingReview } = await createFixture();
  const { callTool } = await connectGateway(["--gate", "write_file"]);
  const path = join(directory, "missing/file");
  const writeAfterApproval = async () => {
    const writePromise = callTool("write_file", { path, content: "y" });
    await submitDecision(await waitForPendingReview());
    return (await writePromise).text;
  };
  expect(await writeAfterApproval()).toContain("did not complete");
  mkdirSync(join(directory, "missing"));
  expect(await writeAfterApproval()).toContain("Successfully wrote");
  expect(readFileSync(path, "utf8")).toBe("y");
});

test("an approval for one server does not serve another", async () => {
  const { connectGateway, appendEdit, waitForPendingReview, readNotes } = await createFixture();
  const [staging, production] = await Promise.all(
    ["staging", "production"].map((name) => connectGateway(gateFlags, { name })),
  );
  await staging!.callTool("edit_file", appendEdit);
  await submitDecision(await waitForPendingReview());
  expect((await production!.callTool("edit_file", appendEdit)).text).toContain("has not run yet");
  expect(readNotes()).toBe("x");
});

test("a call that the client aborted does not run in the background", async () => {
  const { connectGateway, appendEdit, path, waitForPendingReview, readNotes } =
    await createFixture();
  const { callTool } = await connectGateway(["--gate", "edit_file"]);
  const abortController = new AbortController();
  const abortedCall = callTool("edit_file", appendEdit, { signal: abortController.signal });
  const review = await waitForPendingReview();
  abortController.abort();
  await expect(abortedCall).rejects.toThrow();
  await callTool("read_text_file", { path });
  await submitDecision(review);
  expect((await callTool("edit_file", appendEdit)).text).not.toContain("already ran");
  expect(readNotes()).toBe("x+");
});

test("a misspelled gate is an error, and without Countersign a gated tool does not run", async () => {
  const { connectGateway, appendEdit, readNotes } = await createFixture();
  const env = { COUNTERSIGN_URL: `http://127.0.0.1:${await findFreePort()}` };
  const { client, callTool } = await connectGateway([...gateFlags, "--gate", "writefile"], { env });
  await expect(client.listTools()).rejects.toThrow("--gate writefile names none");
  expect(await callTool("edit_file", appendEdit)).toMatchObject({
    isError: true,
    text: expect.stringContaining("ran nothing"),
  });
  expect(readNotes()).toBe("x");
});

test("a misspelled gate is an error in a list of several pages", async () => {
  const { connectGateway } = await createFixture();
  const listTools = async (gate: string) => {
    const server = [process.execPath, "test/adapters/paginated-server.ts"];
    const { client } = await connectGateway(["--gate", gate], { server });
    await client.request({ method: "tools/list" });
    return client.request({ method: "tools/list", params: { cursor: "last" } });
  };
  expect((await listTools("first")).tools).toMatchObject([{ name: "last" }]);
  await expect(listTools("frist")).rejects.toThrow("--gate frist names none");
});

test("on the current revision, a slow tool finishes once, and a crashing server leaves unknown", async () => {
  const { connectGateway, path, readNotes, listReviews, directory } = await createFixture();
  const { callTool } = await connectGateway(["--gate", "count=free", "--timeout", "0"], {
    server: countingServerCommand,
    options: currentRevisionOptions,
  });
  const slowArgs = { file: path, delayMs: 5500 };
  expect((await callTool("count", slowArgs)).text).toMatch(/not finished.*\/reviews\//);
  // The repeat asks for the result that timed out, whatever has run since.
  await callTool("count", { file: join(directory, "other") });
  await expect
    .poll(async () => (await callTool("count", slowArgs)).text)
    .toMatch(/already ran.*token: undefined/s);
  expect(readNotes()).toBe("x+");

  const file = join(directory, "dying");
  expect((await callTool("count", { file, shouldExit: true })).text).toMatch(
    /unknown.*stopped before it answered/,
  );
  expect([existsSync(file), (await listReviews())[0]!.execution.status]).toEqual([true, "unknown"]);
});

test.each([
  ["the earlier", {}],
  ["the current", currentRevisionOptions],
])("a server on HTTP is gated too, on %s revision", async (_, options) => {
  const tokens = new Set();
  const { server } = await startHttpServer((request) => {
    tokens.add(request.headers.get("authorization"));
    return createMcpHandler(createCountingServer).fetch(request);
  });
  const { connectGateway, path, waitForPendingReview, readNotes } = await createFixture();
  const { client, callTool } = await connectGateway(["--gate", "*"], {
    server,
    options,
    env: { MCP_BEARER_TOKEN: "t" },
  });
  await client.listTools();
  const countPromise = callTool("count", { file: path });
  await submitDecision(await waitForPendingReview());
  expect((await countPromise).text).toMatch(/^token/);
  expect([readNotes(), [...tokens]]).toEqual(["x+", ["Bearer t"]]);
});

test("without the MCP packages the command says what to install", async () => {
  const directory = createTempDirectory();
  for (const entry of ["dist", "package.json"])
    cpSync(entry, join(directory, entry), { recursive: true });
  mkdirSync(join(directory, "node_modules"));
  for (const name of readdirSync("node_modules").filter((name) => name !== "@modelcontextprotocol"))
    symlinkSync(resolve("node_modules", name), join(directory, "node_modules", name));
  const main = join(directory, "dist/cli/main.js");
  const { exited } = startProcess(
    [process.execPath, main, "mcp", "--name=a", "--gate=b", "--", "true"],
    {},
  );
  expect(await exited).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("npm install @model"),
  });
});

test.each(["stdio", "application/json", "text/event-stream"])(
  "a 64-bit ID keeps its digits over %s, and a gated call with one runs nothing",
  async (framing) => {
    const { env, directory, listReviews } = await createFixture();
    const logPath = join(directory, "requests");
    const { server } =
      framing === "stdio"
        ? { server: [process.execPath, "test/adapters/echo-server.ts", logPath] }
        : await startHttpServer(async (request) => {
            const json = respondExactly(await request.text(), logPath);
            const body = framing === "application/json" ? json : `id: 01\ndata: ${json}\r\n\r\n`;
            return new Response(body, { headers: { "content-type": framing } });
          });
    const { child, output, exited } = startProcess(
      [process.execPath, cliPath, "mcp", "--name=ids", "--gate=create=free", "--", ...server],
      env,
    );
    const sendLine = async (line: string) => {
      output.stdout = "";
      child.stdin.write(`${line}\n`);
      await expect.poll(() => output.stdout).toMatch(/\n$/);
      return output.stdout;
    };
    const formatCall = (name: string, args: string) =>
      `{"jsonrpc":"2.0","id":9007199254740995,"method":"tools/call","params":{"name":"${name}","arguments":${args}}}`;

    const ungatedCall = formatCall(
      "read",
      '{"id":1234567890123456789,"n":[1.0,-0,1e400,"\\"7.0"]}',
    );
    expect(await sendLine(ungatedCall)).toBe(
      `{"jsonrpc":"2.0","id":9007199254740995,"result":${exactResult}}\n`,
    );
    for (const number of ["1234567890123456789", "0.1234567890123456789", "1e400"])
      expect(await sendLine(formatCall("create", `{"id":${number}}`))).toContain("ran nothing");
    expect([readFileSync(logPath, "utf8"), await listReviews()]).toEqual([`${ungatedCall}\n`, []]);

    const gatedCall = formatCall("create", '{"size":2.0}');
    expect(await sendLine(gatedCall)).toContain(exactResult.slice(0, -1));
    expect(JSON.parse(await sendLine(gatedCall)).result.content).toMatchObject([
      { text: expect.stringContaining("already ran") },
      { text: "Created" },
      { text: '{"id":9007199254740993,"ratio":1.0}' },
    ]);
    expect(readFileSync(logPath, "utf8").match(/"create"/g)).toHaveLength(1);
    child.stdin.end();
    expect(await exited).toMatchObject({ code: 0, stderr: "" });
  },
);

test("an HTTP server that refuses the request leaves failed, and one that may have acted unknown", async () => {
  const { connectGateway, path, listReviews, readNotes } = await createFixture();
  let status: number | undefined;
  const { server, stop } = await startHttpServer(async (request) =>
    status ? new Response("No", { status }) : createMcpHandler(createCountingServer).fetch(request),
  );
  const { callTool } = await connectGateway(["--gate", "count=free"], { server });
  const callWithStatus = async (httpStatus: number) => {
    status = httpStatus;
    const { text } = await callTool("count", { file: path, delayMs: httpStatus });
    return [(await listReviews())[0]!.execution.status, text];
  };
  expect(await callWithStatus(401)).toEqual([
    "failed",
    expect.stringMatching(/no effect.*401.*MCP_BEARER_TOKEN/),
  ]);
  for (const refusalStatus of [400, 403, 404, 405, 406, 413, 415, 431])
    expect([refusalStatus, (await callWithStatus(refusalStatus))[0]]).toEqual([
      refusalStatus,
      "failed",
    ]);
  for (const ambiguousStatus of [408, 409, 429, 500, 502])
    expect([ambiguousStatus, (await callWithStatus(ambiguousStatus))[0]]).toEqual([
      ambiguousStatus,
      "unknown",
    ]);
  await stop();
  expect(await callWithStatus(0)).toEqual(["failed", expect.stringContaining("ECONNREFUSED")]);
  expect(readNotes()).toBe("x");
});

test("x-mcp-header arguments become headers, with the values that were approved", async () => {
  const regions: string[] = [];
  const inputSchema = z.object({
    region: z.string().meta({ "x-mcp-header": "Region" }),
    shard: z.object({ index: z.int().meta({ "x-mcp-header": "Shard" }) }),
  });
  const handler = createMcpHandler(() => {
    const mcpServer = new McpServer({ name: "regions", version: "1.0.0" });
    for (const name of ["read", "write"])
      mcpServer.registerTool(name, { inputSchema }, ({ region }) => {
        regions.push(region);
        return { content: [] };
      });
    return mcpServer;
  });
  const { server } = await startHttpServer((request) => handler.fetch(request));
  const { connectGateway, waitForPendingReview } = await createFixture();
  const { callTool } = await connectGateway(["--gate", "write"], {
    server,
    options: currentRevisionOptions,
  });
  const shard = { index: 7 };
  const writePromise = callTool("write", { region: "eu", shard });
  await editAndApprove(await waitForPendingReview(), { payload: { region: "Zürich\n", shard } });
  await writePromise;
  await callTool("read", { region: "us", shard });
  expect(regions).toEqual(["Zürich\n", "us"]);
});

test.each([
  ["the earlier", {}],
  ["the current", currentRevisionOptions],
])("a call of a tool that the server lacks is failed, on %s revision", async (_, options) => {
  const { connectGateway, listReviews } = await createFixture();
  const { server } = await startHttpServer(createMcpHandler(createCountingServer).fetch);
  const { callTool } = await connectGateway(["--gate", "*=free"], { server, options });
  expect((await callTool("absent", {})).text).toMatch(/had no effect.*absent not found/);
  expect((await listReviews())[0]!.execution.status).toBe("failed");
});

test("a header mismatch is failed, and the next call has the headers of the new schema", async () => {
  let region = z.string();
  const regions: string[] = [];
  const handler = createMcpHandler(() => {
    const mcpServer = new McpServer({ name: "regions", version: "1.0.0" });
    mcpServer.registerTool("write", { inputSchema: z.object({ region }) }, (args) => {
      regions.push(args.region);
      return { content: [] };
    });
    return mcpServer;
  });
  const { server } = await startHttpServer((request) => handler.fetch(request));
  const { connectGateway } = await createFixture();
  const { client, callTool } = await connectGateway(["--gate", "write=free"], {
    server,
    options: currentRevisionOptions,
  });
  await client.listTools();
  region = z.string().meta({ "x-mcp-header": "Region" });
  expect((await callTool("write", { region: "eu" })).text).toMatch(/had no effect.*Mcp-Param/is);
  await callTool("write", { region: "us" });
  expect(regions).toEqual(["us"]);
});

test("a Python server's refusal of the input is failed, and an error inside its tool incomplete", async () => {
  const { connectGateway, path, listReviews, readNotes } = await createFixture();
  const server = [await findPythonProgram("python"), "test/adapters/python_server.py"];
  const { client, callTool } = await connectGateway(["--gate", "append=free"], { server });
  await client.listTools();
  const callWithCount = async (count: unknown) => {
    expect((await callTool("append", { file: path, count })).text).toContain("validation error");
    return [(await listReviews())[0]!.execution.status, readNotes()];
  };
  expect(await callWithCount("many")).toEqual(["failed", "x"]);
  expect(await callWithCount(1)).toEqual(["incomplete", "x+"]);
});
