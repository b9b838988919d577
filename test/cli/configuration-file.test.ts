import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { loadConfiguration, parseConfiguration } from "../../cli/configuration-file.ts";

const validYaml = `policies:
  listing:
    rule: everyone
    roles: [facts, copy]
destinations:
  site:
    type: http
    url: https://cms.example/listings/{target}
operations:
  publish: { policy: listing, destination: site }
`;

const parseYaml = (text: string, environment = {}) =>
  parseConfiguration(text, { file: "c.yaml", environment });
const buildYamlWithSite = (...lines: string[]) =>
  validYaml.replace(/type: http\n.*/, () => lines.join("\n    "));

function getErrorLines(text: string, environment = {}) {
  try {
    parseYaml(text, environment);
  } catch (error) {
    expect(error).toMatchObject({ name: "Problem", code: "invalid" });
    return (error as Error).message.split("\n");
  }
  throw new Error("The configuration was accepted.");
}

function writeTemporaryFile(content: string | Buffer) {
  const directory = mkdtempSync(join(tmpdir(), "countersign-configuration-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  writeFileSync(join(directory, "c.yaml"), content);
  return join(directory, "c.yaml");
}

describe("file encodings and YAML syntax", () => {
  test.each([
    ["with a byte-order mark", `\uFEFF${validYaml}`],
    ["with CRLF", validYaml.replaceAll("\n", "\r\n")],
    ["with CR", validYaml.replaceAll("\n", "\r")],
    ["with blank lines", `\n\n${validYaml.replaceAll("\n", "\n\n \t\n")}`],
    ["with a document marker and no last newline", `---\n${validYaml.trimEnd()}`],
    ["as JSON", JSON.stringify(parse(validYaml), null, "\t")],
  ])("loads the same %s", async (_, text) => {
    expect(await loadConfiguration(writeTemporaryFile(text), {})).toEqual(parseYaml(validYaml));
    expect(parseYaml(text)).toEqual(parseYaml(validYaml));
  });

  test("names the file when it is missing or not UTF-8", async () => {
    const path = writeTemporaryFile(Buffer.from(`\uFEFF${validYaml}`, "utf16le"));
    await expect(loadConfiguration(path, {})).rejects.toThrow(`${path}: is not UTF-8 text`);
    await expect(loadConfiguration(`${path}x`, {})).rejects.toThrow(
      `${path}x: there is no such file`,
    );
  });

  test("allows many uses of anchors and merge keys", () => {
    const copies = Array.from(
      { length: 200 },
      (_, index) => `  site${index}: { <<: *site, timeout: 3s }\n`,
    );
    const { destinations } = parseYaml(
      validYaml
        .replace("  site:", "  site: &site")
        .replace("operations:", `${copies.join("")}operations:`),
    );
    expect(destinations.site199).toEqual({ ...destinations.site, timeout: "3s" });
  });
});

describe("an error is reported with its line, key and cause", () => {
  test.each(
    [
      ["", "c.yaml:1: the file is empty"],
      ["# nothing yet\n", "c.yaml:1: the file is empty"],
      [validYaml.replace("    rule", "\trule"), "c.yaml:3: this line is indented with a tab"],
      [`${validYaml}---\n${validYaml}`, "c.yaml:11: a second YAML document"],
      [validYaml.replace("rule: ", "rule:\u00A0"), "this line holds a no-break space"],
      [validYaml.replace("copy]", "copy"), "c.yaml:5: Flow sequence"],
      [`${validYaml}  publish: {}`, "c.yaml:11: operations.publish: is a duplicate key"],
      [`${validYaml}  7: {}\n  "7": {}`, "c.yaml:12: operations.7: is a duplicate key"],
      [`${validYaml}  __proto__: {}`, "c.yaml:11: operations.__proto__: is a reserved name"],
      [
        validYaml.replace("copy]", "*copy]"),
        "c.yaml:4: policies.listing.roles.1: *copy names no earlier",
      ],
      ["a: &a\n  b: *a", "c.yaml:2: a.b: *a is inside its own anchor"],
      ["a:\n  <<: text", "c.yaml:2: a.<<: can merge only mappings"],
      [buildYamlWithSite("type: http", "url: !env SITE"), "c.yaml:8: Unresolved tag: !env"],
      [buildYamlWithSite("type: http"), "c.yaml:6: destinations.site.url: is required"],
      [validYaml.replace("copy]", "\n      7]"), "c.yaml:5: policies.listing.roles.1: "],
    ].map(([text, expectedError]) => ({ text: text!, expectedError: expectedError! })),
  )("$expectedError", ({ text, expectedError }) => {
    expect(getErrorLines(text)).toEqual([expect.stringContaining(expectedError)]);
  });

  test("for each error, in source order", () => {
    expect(getErrorLines(buildYamlWithSite("type: http", "uri: https://cms.example"))).toEqual([
      "c.yaml:6: destinations.site.url: is required",
      "c.yaml:8: destinations.site.uri: is not a known field",
    ]);
  });

  test("at the definition of a merged key", () => {
    const text = buildYamlWithSite("type: caller", "lease: soon").replace(
      "  site:",
      "  site: &site",
    );
    expect(
      getErrorLines(text.replace("operations:", "  other: { <<: *site }\noperations:")),
    ).toContainEqual(expect.stringContaining("c.yaml:8: destinations.other.lease: "));
  });

  test.each([
    "9007199254740993",
    "0.12345678901234567890123",
    "1e999",
    "0x20000000000001",
    "0123",
    ".inf",
    ".nan",
  ])("for the number %s", (number) => {
    expect(getErrorLines(buildYamlWithSite("type: http", `maxSends: ${number}`))).toEqual([
      `c.yaml:8: destinations.site.maxSends: is a number that does not round-trip (${number}); quote it if it is text`,
    ]);
  });

  test.each(["+5", "5.0", "5.", ".5e1", "0x5", "0o5"])("but not for %s", (number) => {
    const text = buildYamlWithSite("type: http", "url: https://cms.example", `maxSends: ${number}`);
    expect(parseYaml(text).destinations.site).toMatchObject({ maxSends: 5 });
  });

  test.each(["[*n, *n]", "{ <<: [*n, *n] }"])("for an alias bomb of %s", (level) => {
    const levels = Array.from(
      { length: 60 },
      () => `- &m ${level}\n- &n ${level.replaceAll("*n", "*m")}`,
    );
    expect(getErrorLines(`- &n { a: 1 }\n${levels.join("\n")}`)).toEqual([
      expect.stringMatching(/^c\.yaml:\d\d: .*the aliases expand to more than/),
    ]);
  });

  test.each(["${SITE}", "https://cms.example/{target}"])(
    "with advice to quote %s inside braces",
    (url) => {
      expect(getErrorLines(`destinations:\n  site: { type: http, url: ${url} }`)).toEqual([
        expect.stringMatching(/^c\.yaml:2: .*quote a value that holds braces/),
      ]);
    },
  );
});

describe("the environment", () => {
  const environment = { SITE: "https://cms.example", TOKEN: "hunter2" };

  test("is substituted in addresses, and leaves credentials as references", () => {
    const text = buildYamlWithSite(
      "type: http",
      "url: ${SITE}/listings/{target}?key=${TOKEN}",
      'headers: { from: "${TOKEN}" }',
    );
    expect(parseYaml(text, environment).destinations.site).toMatchObject({
      url: "https://cms.example/listings/{target}?key=${TOKEN}",
      headers: { from: "${TOKEN}" },
    });
  });

  test("is substituted in a source's address, regardless of the source's name", () => {
    const text = `${validYaml}sources:\n  options:\n    type: http\n    url: \${SITE}/{id}`;
    expect(parseYaml(text, environment).sources).toMatchObject({
      options: { url: "https://cms.example/{id}" },
    });
  });

  test("yields a port as a number", () => {
    const text = buildYamlWithSite("type: smtp", "host: ${HOST}", "port: ${PORT}", "from: ${FROM}");
    const smtpEnvironment = { HOST: "mail.example", PORT: "2525", FROM: "desk@mail.example" };
    expect(parseYaml(text, smtpEnvironment).destinations.site).toMatchObject({
      host: smtpEnvironment.HOST,
      port: 2525,
      from: smtpEnvironment.FROM,
    });
  });

  test("is not needed to resolve a module path, which is relative to the file", async () => {
    const path = writeTemporaryFile(
      buildYamlWithSite("type: module", "path: ./site.js", "options: { path: here }"),
    );
    expect((await loadConfiguration(path, environment)).destinations.site).toMatchObject({
      path: join(path, "..", "site.js"),
      options: { path: "here" },
    });
  });

  test("is not substituted in a module's options", () => {
    const text = buildYamlWithSite("type: module", "path: site.js", 'options: { url: "${SITE}" }');
    expect(getErrorLines(text, environment)).toEqual([
      expect.stringContaining("c.yaml:9: destinations.site.options.url: looks like a secret"),
    ]);
  });

  test("must define each variable that an address references", () => {
    expect(getErrorLines(buildYamlWithSite("type: http", "url: ${SITE}/listings"))).toEqual([
      "c.yaml:8: destinations.site.url: The environment variable SITE is not set.",
    ]);
  });

  test.each(["hunter2", "https://user:hunter2@cms.example", "https://cms.example/{hunter2}"])(
    "is never quoted in an error (%s)",
    (SITE) => {
      const message = getErrorLines(buildYamlWithSite("type: http", "url: ${SITE}"), { SITE }).join(
        "\n",
      );
      expect(message).toMatch(/^c\.yaml:8: destinations\.site\.url: .*\$\{SITE\}/);
      expect(message).not.toContain("hunter2");
    },
  );
});

test("a credential in a URL's path stays a reference, and the rest of the address is resolved", () => {
  const text = `
policies: {}
operations: {}
destinations:
  chat:
    type: http
    url: \${SITE}/\${TEAM}/bot\${BOT_TOKEN}/send
`;
  const environment = { SITE: "https://chat.example", TEAM: "ops", BOT_TOKEN: "s3cret" };
  const { destinations } = parseConfiguration(text, { file: "countersign.yaml", environment });
  expect(destinations.chat).toMatchObject({ url: "https://chat.example/ops/bot${BOT_TOKEN}/send" });
});
