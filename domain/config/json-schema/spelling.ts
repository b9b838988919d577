import { closest, distance } from "fastest-levenshtein";

/** The keywords that restrict a value. Misspelling one would accept payloads that it should reject. */
const assertionKeywords = `
  $ref type enum const format pattern required properties patternProperties additionalProperties
  unevaluatedProperties propertyNames minProperties maxProperties dependencies dependentRequired
  dependentSchemas items prefixItems additionalItems unevaluatedItems contains minContains maxContains
  minItems maxItems uniqueItems minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum
  multipleOf allOf anyOf oneOf then else`
  .trim()
  .split(/\s+/);

/** Annotations of OpenAPI and of editors, which are common in schemas that declare no draft. */
const annotationPattern =
  /^(example|externalDocs|xml|discriminator|propertyOrder(ing)?|enumNames|\w+Descriptions?)$/;

/** Finds the one of `knownNames` that `name` most likely misspells. */
function findIntendedName(name: string, knownNames: string[]): string | undefined {
  const normalize = (text: string): string => text.toLowerCase().replace(/[-_ :]/g, "");
  const sortLetters = (text: string): string => [...text].sort().join("");
  const actual = normalize(name);
  const similarNames = knownNames.filter((knownName) => {
    const expected = normalize(knownName);
    return (
      distance(actual, expected) <= (expected.length >= 8 ? 2 : 1) ||
      sortLetters(actual) === sortLetters(expected)
    );
  });
  return similarNames.length > 0 ? closest(name, similarNames) : undefined;
}

/**
 * A schema that declares its draft may have any unknown keyword, as the specification says, except
 * a misspelt assertion. Without a declaration it is probably handwritten, and is checked strictly.
 */
export function findKeywordError(keyword: string, declaresDraft: boolean): string | undefined {
  if (keyword.startsWith("x-") || annotationPattern.test(keyword)) return undefined;
  const intended = findIntendedName(keyword, assertionKeywords);
  if (intended === keyword) return `the keyword "${keyword}" is not part of this draft`;
  if (intended) return `unknown keyword "${keyword}" (expected "${intended}")`;
  return declaresDraft
    ? undefined
    : `unknown keyword "${keyword}"; if it is an annotation, name it "x-${keyword}"`;
}

/** Whether `format`, which is not among `knownFormats`, misspells one of them. */
export function isMisspeltFormat(format: string, knownFormats: string[]): boolean {
  // Sized numbers and the internationalized formats differ from known ones by a letter.
  if (/^(u?int|float)\d*$|^iri(-reference)?$/.test(format)) return false;
  return findIntendedName(format, knownFormats) !== undefined;
}
