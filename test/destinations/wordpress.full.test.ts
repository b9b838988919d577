import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, describe, expect, test } from "vitest";
import { loadConfiguration } from "../../cli/configuration-file.ts";
import { startCms } from "../../examples/wordpress/cms.ts";
import {
  createOperation,
  createTimeoutSignal,
  openTestDestination,
  openUnmanagedDestination,
  testConformance,
} from "./support.ts";

const resolveExamplePath = (name: string) =>
  fileURLToPath(new URL(`../../examples/wordpress/${name}`, import.meta.url));
const cms = await startCms("editor", "abcd efgh");
afterAll(cms.close);

const environment = { PASSWORD: "abcd efgh" };
const post = { title: "Open evening", content: "East Room" };
const buildDefinition = ({ host, port }: { host: string; port: number }) => ({
  type: "module",
  path: resolveExamplePath("destination.ts"),
  options: { url: `http://${host}:${port}`, user: "editor" },
  secrets: { password: "${PASSWORD}" },
});

describe("the WordPress module conforms", () =>
  testConformance(() => ({
    server: cms,
    open: (proxy) => openUnmanagedDestination(buildDefinition(proxy), environment),
    action: (name) => createOperation(name, post).action,
    refusedAction: (name) => createOperation(name, {}).action,
    effects: (name) => cms.posts.filter(({ slug }) => slug === name).length,
  })));

test("a post that merely mentions an operation ID is not that operation", async () => {
  const blog = await openTestDestination(buildDefinition(cms), environment);
  const unsentOperation = createOperation("E17", post);
  const content = `<!-- countersign:${unsentOperation.operationId} -->`;
  expect(
    (await blog.send(createOperation("E18", { ...post, content }), createTimeoutSignal())).result,
  ).toBe("applied");
  expect(await blog.lookup!(unsentOperation, createTimeoutSignal())).toEqual({ result: "absent" });
});

test("the example's configuration names its module, and keeps the password a reference", async () => {
  const { destinations } = await loadConfiguration(resolveExamplePath("countersign.yaml"), {});
  expect(destinations.blog).toMatchObject({
    path: resolveExamplePath("destination.ts"),
    secrets: { password: "${WORDPRESS_APPLICATION_PASSWORD}" },
  });
});

test("the example runs the suite without a test framework", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [
    resolveExamplePath("conformance.ts"),
  ]);
  expect(stdout).toMatch(/^(\d+) of \1 checks passed/);
});
