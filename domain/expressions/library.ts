import type * as Cel from "@bufbuild/cel";
import type * as CelExtensions from "@bufbuild/cel/ext";

export type Library = typeof Cel & typeof CelExtensions;
export type SyntaxNode = ReturnType<typeof Cel.parse>["expr"];

let library: Library | undefined;

/** Loads CEL on first use: it takes over 100 ms, and the rules that call it are synchronous. */
export function loadLibrary(): Library {
  if (library) return library;
  const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);
  library = { ...require("@bufbuild/cel"), ...require("@bufbuild/cel/ext") } as Library;
  return library;
}
