import { toCanonicalJson } from "../digest.ts";
import { type VerifiedRecord, verifyRecord } from "./record.ts";
import { Manifest, type SignedDocument } from "./record-format.ts";
import { hasValidSignature } from "./signer.ts";
import { assertRecord, validateShape, withErrorLocation } from "./verification-error.ts";

/** Verifies the output of `export`, one value at a time: a single record, or manifests and their records. */
export class StreamVerifier {
  /** Everything in the file must have one signer: the pinned one, or else the first. */
  signer?: string;
  /** The latest manifest. There is none in a file of one record. */
  manifest?: Manifest;
  recordCount = 0;
  #expectedRecords: Manifest["manifest"] = [];

  constructor(pinnedSigner?: string) {
    this.signer = pinnedSigner;
  }

  /** Yields each record once verified. May still throw a `VerificationError` after the last one. */
  async *verify(values: AsyncIterable<unknown>): AsyncGenerator<VerifiedRecord> {
    const iterator = values[Symbol.asyncIterator]();
    for (let isDone = false; !isDone;) {
      const verified = await withErrorLocation({ record: this.recordCount + 1 }, async () => {
        const { value, done = false } = await iterator.next();
        isDone = done;
        if (done) return this.#checkEndOfStream();
        return Object.hasOwn(value ?? {}, "manifest")
          ? this.#verifyManifest(value)
          : this.#verifyNextRecord(value);
      });
      if (verified) yield verified;
    }
  }

  #verifyManifest(value: unknown): undefined {
    const manifest = validateShape(Manifest, value, "manifest");
    assertRecord(
      hasValidSignature(manifest),
      "Manifest signature is invalid: the manifest before this record was altered.",
    );
    this.#checkSigner(manifest);
    this.#checkPageComplete();
    const previous = this.manifest;
    const serializeScope = ({ ledger, exportedBy, filter }: Manifest): string =>
      toCanonicalJson([ledger, exportedBy, filter]);
    const expectedCursor =
      previous?.next === null
        ? "the end of the stream"
        : (previous?.next ?? "null, at the start of the stream");
    assertRecord(
      previous
        ? previous.next !== null &&
            manifest.after === previous.next &&
            serializeScope(manifest) === serializeScope(previous)
        : manifest.after === null && this.recordCount === 0,
      `A page is missing, repeated, out of order or from another export: manifest field after is ${manifest.after}; expected ${expectedCursor}.`,
    );
    this.manifest = manifest;
    this.#expectedRecords = [...manifest.manifest];
  }

  async #verifyNextRecord(value: unknown): Promise<VerifiedRecord> {
    const verified = await verifyRecord(value);
    const { record } = verified.evidence;
    this.#checkSigner(record);
    if (this.manifest || this.recordCount > 0) {
      const expected = this.#expectedRecords.shift();
      assertRecord(expected, `No manifest lists this record of review ${record.review}.`);
      assertRecord(
        expected.signature === record.signature,
        `Record of review ${record.review} differs from the manifest's next entry, for review ${expected.review}.`,
      );
    }
    this.recordCount += 1;
    return verified;
  }

  #checkEndOfStream(): undefined {
    assertRecord(
      this.manifest || this.recordCount > 0,
      "The input is empty; expected a record or a manifest.",
    );
    this.#checkPageComplete();
    assertRecord(
      !this.manifest?.next,
      `The stream is truncated: expected a manifest with after ${this.manifest?.next}.`,
    );
  }

  #checkPageComplete(): void {
    const [expected] = this.#expectedRecords;
    assertRecord(
      !expected,
      `Record of review ${expected?.review} is in the manifest, but missing from the stream.`,
    );
  }

  #checkSigner({ signer }: SignedDocument): void {
    this.signer ??= signer;
    assertRecord(signer === this.signer, `Field signer is ${signer}; expected ${this.signer}.`);
  }
}
