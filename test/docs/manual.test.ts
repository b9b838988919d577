import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { parseConfiguration } from "../../cli/configuration-file.ts";
import { formatStarterConfiguration } from "../../cli/starter-configuration.ts";
import { listSnippets } from "./snippets.ts";

const readme = readFileSync("README.md", "utf8");

test("CI runs the README's commands to install and test", () => {
  const commands = listSnippets("README.md", "sh")[0].match(/npm (ci|test)/g);
  expect(commands).toEqual(["npm ci", "npm test"]);
  for (const command of commands) expect(readFileSync(".ci/run", "utf8")).toContain(`\n${command}`);
});

test("the README shows the review workflow's real loop", () => {
  const removeLayout = (code) =>
    code
      .replace(/\/\/.*/g, "")
      .replace(/\s+/g, " ")
      .trim();
  expect(removeLayout(readFileSync("workflows/review.ts", "utf8"))).toContain(
    removeLayout(listSnippets("README.md", "ts")[0]),
  );
});

test("the README links to every page", () => {
  expect(globSync("docs/*.md").filter((page) => !readme.includes(`](${page})`))).toEqual([]);
});

test("every link in the manual resolves to a file and a heading", () => {
  const listAnchors = (file) =>
    [...readFileSync(file, "utf8").matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const brokenLinks = globSync(["*.md", "docs/*.md", "examples/*/*.md"]).flatMap((page) =>
    [...readFileSync(page, "utf8").matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, path, anchor]) => {
        const file = path ? join(dirname(page), path) : page;
        return !existsSync(file) || (anchor && !listAnchors(file).includes(anchor));
      })
      .map(([link]) => `${page} ${link}`),
  );
  expect(brokenLinks).toEqual([]);
});

test("every YAML example is valid when added to the starter configuration", () => {
  const examples = globSync("docs/*.md").flatMap((file) =>
    listSnippets(file, "yaml").map((snippet) => ({ file, snippet })),
  );
  expect(examples.length).toBeGreaterThan(20);
  for (const { file, snippet } of examples) {
    const configuration = parse(formatStarterConfiguration("countersign.yaml"));
    for (const [key, entries] of Object.entries<object>(parse(snippet)))
      configuration[key] = { ...configuration[key], ...entries };
    expect(() =>
      parseConfiguration(stringify(configuration), { file, environment: {} }),
    ).not.toThrow();
  }
});
