import { mkdirSync, mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { startNode } from "../support/cli.ts";

const script = `
  import { openDestination } from "${new URL("../../connectors/destination-factory.ts", import.meta.url)}";
  await openDestination({ type: "module", path: process.argv[1], options: {}, secrets: {} }, {})
    .then((destination) => destination.send({}))
    .then(({ result }) => console.log(result), ({ message }) => console.log(message));`;
const factorySource = `() => ({ send: async () => ({ result: "applied" }) })`;
const defaultExport = `export default ${factorySource};`;

/** Loads the first of `files` in a child process, because Vitest replaces Node's module loader. */
async function loadAndSend(files: Record<string, string>): Promise<string> {
  using directory = mkdtempDisposableSync(join(tmpdir(), "countersign-module-"));
  const paths = Object.entries(files).map(([name, source]) => {
    const path = join(directory.path, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, source);
    return path;
  });
  const { stdout, stderr } = await startNode(["--input-type=module", "--eval", script, paths[0]])
    .ended;
  expect(stdout, stderr).not.toBe("");
  return stdout.trim().replaceAll(directory.path, "");
}

test.for<[string, Record<string, string>]>([
  [
    "TypeScript that imports TypeScript",
    {
      "main.ts": `import { type Id, id } from "./id.ts"; const copy: Id = id; ${defaultExport}`,
      "id.ts": "export type Id = number; export const id: Id = 1;",
    },
  ],
  [
    "an .mts file in a CommonJS package",
    { "main.mts": defaultExport, "package.json": '{ "type": "commonjs" }' },
  ],
  ["a module compiled to CommonJS", { "main.cjs": `exports.default = ${factorySource};` }],
])("Node loads %s", async ([, files]) => {
  expect(await loadAndSend(files)).toBe("applied");
});

test.for<[string, Record<string, string>, RegExp]>([
  ["an enum", { "main.ts": `enum A { B } ${defaultExport}` }, /replace enums.*enum is not/],
  [
    "an import without an extension",
    { "main.ts": `import "./id"; ${defaultExport}`, "id.ts": "" },
    /file extension.*Cannot find module '\/id'/,
  ],
  [
    "an import of a directory",
    { "main.ts": `import "./lib"; ${defaultExport}`, "lib/index.ts": "" },
    /file extension.*Directory import/,
  ],
  [
    "a type imported as a value",
    { "main.ts": `import { Id } from "./id.ts"; ${defaultExport}`, "id.ts": "export type Id = 1;" },
    /`import type`.*'Id'/,
  ],
  [
    "an ES module in a CommonJS package",
    { "main.ts": defaultExport, "package.json": '{ "type": "commonjs" }' },
    /Set "type": "module"/,
  ],
  [
    "TypeScript in node_modules",
    { "node_modules/a/main.ts": defaultExport },
    /out of node_modules/,
  ],
  ["a .tsx file", { "main.tsx": defaultExport }, /Use a \.ts/],
  ["a module that throws", { "main.ts": 'throw new Error("no key");' }, /\.ts\. Error: no key$/],
])("the error for %s names the module and the cause", async ([, files, expected]) => {
  const message = await loadAndSend(files);
  expect(message).toContain(`Cannot load the module /${Object.keys(files)[0]}.`);
  expect(message).toMatch(expected);
});
