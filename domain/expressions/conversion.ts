import type { CelValue } from "@bufbuild/cel";
import { getOwnValue } from "../values.ts";
import { loadLibrary } from "./library.ts";

const conversionCache = new WeakMap<object, CelValue>();

/** The library's own conversion gives meaning to keys such as `$typeName` and `constructor`. */
export function toCelValue(value: unknown): CelValue {
  if (typeof value !== "object" || value === null) return value as CelValue;
  const { celList, celMap } = loadLibrary();
  return conversionCache.getOrInsertComputed(value, () =>
    Array.isArray(value)
      ? celList(value.map(toCelValue))
      : celMap(new LazyMap(value as Record<string, unknown>)),
  );
}

/** Converts a field when it is read, so an expression on one field does not pay for the others. */
class LazyMap implements ReadonlyMap<string, CelValue> {
  readonly #object: Record<string, unknown>;
  #map: Map<string, CelValue> | undefined;

  constructor(object: Record<string, unknown>) {
    this.#object = object;
  }

  get(key: unknown): CelValue | undefined {
    return typeof key === "string" ? toCelValue(getOwnValue(this.#object, key)) : undefined;
  }

  has(key: unknown): boolean {
    return this.get(key) !== undefined;
  }

  get size(): number {
    return this.#convertAll().size;
  }

  keys(): MapIterator<string> {
    return this.#convertAll().keys();
  }

  values(): MapIterator<CelValue> {
    return this.#convertAll().values();
  }

  entries(): MapIterator<[string, CelValue]> {
    return this.#convertAll().entries();
  }

  [Symbol.iterator](): MapIterator<[string, CelValue]> {
    return this.entries();
  }

  forEach(callback: (value: CelValue, key: string, map: Map<string, CelValue>) => void): void {
    this.#convertAll().forEach(callback);
  }

  #convertAll(): Map<string, CelValue> {
    this.#map ??= new Map(
      Object.entries(this.#object)
        .filter(([, value]) => value !== undefined)
        .map(([key, value]) => [key, toCelValue(value)]),
    );
    return this.#map;
  }
}
