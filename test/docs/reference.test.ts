import { execFileSync } from "node:child_process";
import { globSync, mkdtempDisposableSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { parseConfiguration } from "../../cli/configuration-file.ts";
import { Pattern } from "../../domain/values.ts";
import { toInputSchema } from "../../scripts/docs/editor-schema.ts";
import { generators } from "../../scripts/docs/generated-files.ts";
import { requireSentence } from "../../scripts/docs/markdown.ts";
import { listKeyRows } from "../../scripts/docs/schema-rows.ts";
import { runCli } from "../support/cli.ts";

const readText = (path: string) => readFileSync(path, "utf8");

// A generator throws if a key, a variable or an option has no description.
test.for(Object.entries(generators))(
  "%s is what `npm run docs` writes",
  async ([path, generate]) => {
    expect(readText(path)).toBe(await generate());
  },
);

test("a key that has only its type's description counts as undescribed", () => {
  const rows = listKeyRows(toInputSchema(z.object({ plain: z.string(), typed: Pattern })));
  expect(rows).toHaveLength(2);
  for (const { path, schema } of rows)
    expect(() => requireSentence(path, schema.description)).toThrow(`${path} has no description`);
});

test("the reference names every COUNTERSIGN_ variable that the source names", () => {
  const listVariables = (pattern: string) =>
    new Set(
      globSync(pattern).flatMap((file) => readText(file).match(/COUNTERSIGN_\w*[A-Z]\b/g) ?? []),
    );
  const used = listVariables("{activities,cli,client,connectors,server,worker}/**/*.ts");
  expect(used).toContain("COUNTERSIGN_TEMPORAL_MODULE");
  expect([...used.difference(listVariables("docs/{configuration,cli}.md"))]).toEqual([]);
});

test("the CLI defines its commands without loading zod", () => {
  const script = `
    (await import("node:module")).registerHooks({
      resolve: (specifier, context, next) => (console.log(specifier), next(specifier, context)),
    });
    (await import("./dist/cli/program.js")).createProgram();`;
  const specifiers = execFileSync(process.execPath, ["-e", script], { encoding: "utf8" }).split(
    "\n",
  );
  expect(specifiers).toContain("commander");
  expect(specifiers).not.toContain("zod");
});

describe("countersign.schema.json", () => {
  const schemaPath = resolve("countersign.schema.json");
  const validate = new Ajv({ validateFormats: false, allowUnionTypes: true }).compile(
    JSON.parse(readText(schemaPath)),
  );
  const listErrors = (text: string) =>
    validate(parse(text, { merge: true })) ? [] : validate.errors;
  const expectValidFile = (file: string) => {
    const [, reference = ""] = /^# yaml-language-server: \$schema=(.*)/.exec(readText(file)) ?? [];
    expect(resolve(dirname(file), decodeURI(reference))).toBe(schemaPath);
    expect(listErrors(readText(file))).toEqual([]);
  };

  test.for(globSync("{examples,compose}/*/countersign.yaml"))(
    "%s names it, and fits it",
    expectValidFile,
  );

  test("the file that init writes names it, and fits it", async () => {
    using directory = mkdtempDisposableSync(join(tmpdir(), "countersign-init-"));
    const file = join(directory.path, "countersign.yaml");
    await runCli(["init", file]);
    expectValidFile(file);
  });

  const example = /```yaml\n(.*?)```/s.exec(readText("docs/configuration.md"))?.[1] ?? "";
  const unresolvedFile = `
    x-mail: &mail { type: smtp, host: "\${HOST}", port: "\${PORT}", from: "\${FROM}" }
    policies: { all: { rule: none } }
    destinations:
      mail: { <<: *mail, timeout: 1 minute }
      api: { type: http, url: "\${URL}" }
      shop: { type: postgres, url: "postgres://\${HOST}/shop", statement: UPDATE orders SET paid = true }
      blog: { type: module, path: ./destination.ts }
    operations: { send: { policy: all, destination: mail } }
    notifications: { channels: { mail: *mail } }`;

  test.for([
    ["the reference's example", example],
    ["variables, anchors, a relative path and upper-case SQL", unresolvedFile],
  ])("like check, it accepts %s", ([, text]) => {
    const environment = {
      HOST: "db.example",
      PORT: "25",
      FROM: "a@example.com",
      URL: "https://a.example",
    };
    expect(() => parseConfiguration(text, { file: "countersign.yaml", environment })).not.toThrow();
    expect(listErrors(text)).toEqual([]);
  });

  test.for([
    ["operations:", "operatons:", "operations"],
    ["approvalLasts", "approvalLast", "approvalLast"],
    ["headers", "header", "header"],
    ["rule: first", "rule: frist", "/policies/finance/rule"],
    ["decideWithin: 7d", "decideWithin: 7", "/policies/finance/decideWithin"],
  ])("it refuses a file in which %s is written %s", ([correct, incorrect, location]) => {
    expect(JSON.stringify(listErrors(example.replace(correct, incorrect)))).toContain(
      `"${location}"`,
    );
  });
});
