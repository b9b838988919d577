import { generateKeyPairSync } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { parseConfiguration } from "../../cli/configuration-file.ts";
import { readProposal } from "../../cli/proposal-input.ts";
import { readPublicKey } from "../../cli/public-key-file.ts";

const directory = mkdtempSync(join(tmpdir(), "countersign-input-"));
afterAll(() => rmSync(directory, { recursive: true }));

function writeInputFile(name: string, content: string | Buffer) {
  writeFileSync(join(directory, name), content);
  return join(directory, name);
}

const readPayload = async (name: string, content: string | Buffer) =>
  (await readProposal(undefined, { payload: `@${writeInputFile(name, content)}` })).payload;

const validYaml = `policies:
  listing:
    roles: [facts, copy]
    rule: everyone
destinations:
  site:
    type: caller
operations:
  publish:
    policy: listing
    destination: site
    contexts:
      - schedule:*
`;
const parseYaml = (text: string) => parseConfiguration(text, { file: "c.yaml", environment: {} });

describe("a configuration file", () => {
  test("may define anchors under top-level x- keys", () => {
    const text = `x-roles: &roles [facts, copy]\nx-site: &site { type: caller }\n${validYaml}`
      .replace("    roles: [facts, copy]", "    roles: *roles")
      .replace("    type: caller", "    <<: *site");
    expect(parseYaml(text)).toEqual(parseYaml(validYaml));
  });

  test("may not have an x- key in a policy", () => {
    expect(() => parseYaml(validYaml.replace("    rule:", "    x-need: 2\n    rule:"))).toThrow(
      "c.yaml:4: policies.listing.x-need: is not a known field",
    );
  });

  test.for([
    ["after a colon", "rule: ", "rule:\u00A0", 4],
    ["after the first colon of a mapping", "roles: ", "roles:\u00A0", 3],
    ["after the only colon of a mapping", "type: ", "type:\u00A0", 7],
    ["after a colon that ends its line", "listing:", "listing:\u00A0", 2],
    ["as indentation", "    rule", "\u00A0 \u00A0 rule", 4],
    ["after a comma", ", copy", ",\u00A0copy", 3],
    ["after a dash", "- schedule", "-\u00A0schedule", 13],
    ["after a pattern", "schedule:*", "schedule:*\u00A0", 13],
    ["before a comment", "schedule:*", "schedule:*\u00A0# events", 13],
    ["after a closing bracket", "copy]", "copy]\u00A0", 3],
    ["on an otherwise empty line", "destinations:", "\u00A0\ndestinations:", 5],
  ] as const)("reports a no-break space %s", ([, original, replacement, line]) => {
    expect(() => parseYaml(validYaml.replace(original, replacement))).toThrow(
      new RegExp(`^c\\.yaml:${line}: this line holds a no-break space[^\\n]*$`),
    );
  });

  test("reports a zero-width space by its code point", () => {
    expect(() => parseYaml(validYaml.replace("schedule:*", "\u200Bschedule:*"))).toThrow(
      /^c\.yaml:13: .*U\+200B/,
    );
  });

  test.for([
    ["```yaml\n", 1],
    ["Here is the file:\n\n```\n", 3],
    ["~~~yaml\n", 1],
  ] as const)("reports the Markdown fence in %j", ([prefix, line]) => {
    expect(() => parseYaml(`${prefix}${validYaml}\`\`\`\n`)).toThrow(
      `c.yaml:${line}: this line is a Markdown code fence`,
    );
  });
});

describe("a payload file", () => {
  test.for(["p.yaml", "p.YML"])("%s is read as YAML", async (name) => {
    const text =
      "country: NO\ndate: 2030-05-17\nat: 14:00\nprice: 19.90\nitems:\n  - { id: '007' }\n";
    expect(await readPayload(name, text)).toEqual({
      country: "NO",
      date: "2030-05-17",
      at: "14:00",
      price: 19.9,
      items: [{ id: "007" }],
    });
  });

  test("keeps no-break spaces and fences that are part of its text", async () => {
    const text = "a: 10\u00A0km # b:\u00A0c\nb: '\u00A0'\nc: |\n  ```\n  d:\u00A0e\n  ```\n";
    expect(await readPayload("p.yaml", text)).toEqual({
      a: "10\u00A0km",
      b: "\u00A0",
      c: "```\nd:\u00A0e\n```\n",
    });
  });

  test.for([
    ["a: 1\nid: 9007199254740993", "p.yaml:2: id: is a number that does not round-trip"],
    ["zip: 01234", "p.yaml:1: zip: is a number that does not round-trip"],
    ["a: 1\na: 2", "p.yaml:2: a: is a duplicate key"],
    ["a: 1\n---\na: 2", "p.yaml:2: a second YAML document"],
    ["# nothing\n", "p.yaml:1: the file is empty"],
    [`- &a ${"x".repeat(500_000)}\n${"- *a\n".repeat(2000)}`, "the aliases expand to more than"],
  ])("is refused if its YAML is lossy or ambiguous (%#)", async ([text, message]) => {
    await expect(readPayload("p.yaml", text as string)).rejects.toThrow(message);
  });

  test("is not read as YAML when its JSON is malformed", async () => {
    await expect(readPayload("p.json", '{"paid": tru}')).rejects.toThrow("is not JSON");
    await expect(readPayload("p.txt", "error: connection refused")).rejects.toThrow("is not JSON");
  });

  test("needs an @ before its name", async () => {
    await expect(readProposal(undefined, { payload: "listing.yaml" })).rejects.toThrow(
      "write @listing.yaml",
    );
  });
});

test("a proposal file may be YAML", async () => {
  const file = writeInputFile("proposal.yaml", "id: a/b\npayload:\n  amount: 900\n");
  expect(await readProposal(file, { target: "T" })).toEqual({
    id: "a/b",
    target: "T",
    payload: { amount: 900 },
  });
});

test.for([
  ['\n```json\n{"a": 1}\n```\n', "line 2 is a Markdown code fence"],
  ['{\n  // exported\n  "a": 1\n}', "line 2 is a comment"],
  ["\n", "it is empty"],
])("the JSON file %j is refused with its cause", async ([text, cause]) => {
  await expect(readPayload("p.json", text as string)).rejects.toThrow(`is not JSON: ${cause}`);
});

test("a %YAML 1.1 directive changes no value", async () => {
  expect(await readPayload("p.yaml", "%YAML 1.1\n---\n[no, 1:30, 2030-05-17]")).toEqual([
    "no",
    "1:30",
    "2030-05-17",
  ]);
});

describe("a JWK file", () => {
  const jwk = generateKeyPairSync("ed25519").publicKey.export({ format: "jwk" });

  test.for([
    [`\`\`\`json\n${JSON.stringify(jwk)}\n\`\`\``, "line 1 is a Markdown code fence"],
    [JSON.stringify({ ...jwk, x: undefined }), "/x: is required"],
    [JSON.stringify({ ...jwk, crv: "ed25519" }), '/crv: Invalid input: expected "Ed25519"'],
  ])("is refused with its cause (%#)", async ([text, cause]) => {
    await expect(readPublicKey(writeInputFile("key.json", text as string))).rejects.toThrow(cause);
  });
});
