/** 128 bits of a SHA-256 `hash`. Stored review IDs and labels contain it, so its form cannot change. */
export function formatFingerprint(hash: DataView): string {
  return [0, 8].map((offset) => hash.getBigUint64(offset).toString(36).padStart(13, "0")).join("");
}

/** A review ID, or the prefix of a series of them, with a start that people can read. */
export function formatDerivedId(operation: string, fingerprint: string): string {
  return `${operation.slice(0, 100)}-${fingerprint}`;
}
