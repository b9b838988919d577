import { createRequire } from "node:module";
import type { default as Ajv, AnySchema, Format, Options, ValidateFunction } from "ajv";
import type { Json } from "../../values.ts";
import { createFormats } from "./formats.ts";
import { replacedKeywords } from "./keywords.ts";
import { compilePattern } from "./patterns.ts";
import { findKeywordError, isMisspeltFormat } from "./spelling.ts";

// Ajv is slow to load, and only configurations with a schema need it.
const require = createRequire(import.meta.url);

interface Draft {
  ajvModule: string;
  metaSchemaId: string;
  /** The meta-schema, if `ajvModule` does not include it. */
  metaSchemaModule?: string;
}

const defaultDraft: Draft = {
  ajvModule: "ajv/dist/2020.js",
  metaSchemaId: "https://json-schema.org/draft/2020-12/schema",
};

/** Drafts 6 and 7 use the class of 2019-09, so that later keywords in them are enforced. */
const drafts: Draft[] = [
  { ajvModule: "ajv-draft-04", metaSchemaId: "http://json-schema.org/draft-04/schema" },
  ...["draft-06", "draft-07"].map((name) => ({
    ajvModule: "ajv/dist/2019.js",
    metaSchemaId: `http://json-schema.org/${name}/schema`,
    metaSchemaModule: `ajv/dist/refs/json-schema-${name}.json`,
  })),
  { ajvModule: "ajv/dist/2019.js", metaSchemaId: "https://json-schema.org/draft/2019-09/schema" },
  defaultDraft,
];

/** Compiling a meta-schema takes far longer than a typical schema, so each is compiled once. */
const metaValidators = new Map<Draft, Ajv.default>();
let knownFormats: Record<string, Format> | undefined;

function findDraft(uri: Json): Draft {
  const normalize = (text: string): string => text.replace(/^https?:|#$/g, "");
  const declared = normalize(String(uri));
  if (declared === "//json-schema.org/schema") return defaultDraft;
  const draft = drafts.find(({ metaSchemaId }) => normalize(metaSchemaId) === declared);
  if (draft) return draft;
  throw new Error(
    `$schema is ${JSON.stringify(uri)}; expected the URI of draft-04, draft-06, draft-07, 2019-09 or 2020-12`,
  );
}

function createAjv({ ajvModule, metaSchemaModule }: Draft, options: Options): Ajv.default {
  const AjvClass: typeof Ajv.default = require(ajvModule).default;
  const ajv = new AjvClass({
    strictTypes: false,
    strictTuples: false,
    ownProperties: true,
    validateSchema: false,
    ...options,
  });
  if (metaSchemaModule) ajv.addMetaSchema(require(metaSchemaModule));
  for (const definition of replacedKeywords)
    ajv.removeKeyword(definition.keyword).addKeyword(definition);
  // In later drafts `id` is an unknown keyword like any other, but Ajv throws for it.
  if (ajv.opts.schemaId !== "id") ajv.removeKeyword("id");
  return ajv;
}

/** Compiles `schema`, and throws if it is invalid or has a misspelt keyword or format. */
export function compileSchema(schema: Json): ValidateFunction {
  const declaredUri = (schema as { $schema?: Json } | null)?.$schema;
  const draft = declaredUri === undefined ? defaultDraft : findDraft(declaredUri);
  const metaValidator = metaValidators.getOrInsertComputed(draft, () => createAjv(draft, {}));
  if (!metaValidator.validate(draft.metaSchemaId, schema))
    throw new Error(metaValidator.errorsText(undefined, { dataVar: "schema" }));

  // Ajv reports an unknown keyword only as a line in its log.
  const handleWarning = (message: unknown): void => {
    const keyword = /unknown keyword: "(.*)"$/s.exec(String(message))?.[1];
    const error = keyword && findKeywordError(keyword, declaredUri !== undefined);
    if (error) throw new Error(error);
  };
  knownFormats ??= createFormats();
  const formats = knownFormats;
  const ajv = createAjv(draft, {
    formats,
    strictSchema: "log",
    allowMatchingProperties: true,
    logger: { log: handleWarning, warn: handleWarning, error: handleWarning },
    inlineRefs: false,
    code: { optimize: false, regExp: Object.assign(compilePattern, { code: "compilePattern" }) },
  });
  // Adds `formatMinimum` and its relatives.
  require("ajv-formats")(ajv, { formats: [], keywords: true });
  // An unknown format is an annotation. A misspelt one stays unregistered, so that Ajv names it.
  for (const [, name = ""] of JSON.stringify(schema).matchAll(/"format":"([^"\\]*)"/g)) {
    if (!Object.hasOwn(formats, name) && !isMisspeltFormat(name, Object.keys(formats)))
      ajv.addFormat(name, true);
  }
  const validate = ajv.compile(schema as AnySchema);
  if ("$async" in validate) throw new Error("$async is not part of JSON Schema");
  return validate;
}
